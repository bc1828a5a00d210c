"""From a listing to a plan: a layout for the files, and what tables say of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from morphogen.data.annotations.finding import Tables, read_tables, usual_tables
from morphogen.data.annotations.frames import FrameTable
from morphogen.data.annotations.onsets import from_onsets
from morphogen.data.annotations.sequences import from_sequence_table
from morphogen.data.formats import suffixes
from morphogen.data.layouts import nantes
from morphogen.data.layouts.assembly import Sighting
from morphogen.data.layouts.by_name import from_names, without_derived
from morphogen.data.layouts.by_rule import from_pattern, from_sightings
from morphogen.data.layouts.catalogue import catalogue
from morphogen.data.layouts.inspector import Inspector
from morphogen.data.layouts.patterns import Matches, add_labels
from morphogen.data.layouts.plan import Plan
from morphogen.data.layouts.scan import Listing
from morphogen.data.layouts.timing import settle_times
from morphogen.data.options import ReadOptions
from morphogen.data.tables.onsets import onsets_in
from morphogen.errors import MorphogenError, require

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")


def make_plan(listing: Listing, options: ReadOptions, inspector: Inspector) -> Plan:
    """Everything but the pixels, so that most refusals come before any frame is decoded.

    Raises:
        MorphogenError: The names or tables are unclear or wrong, or nothing can be read.
    """
    plan = Plan(listing.root)
    tables = read_tables(plan, _usual_tables(listing), options)
    plan.tables = tables.paths
    require(
        listing.media or tables.frames,
        f"{listing.root} holds no images, stacks or videos that Morphogen can read.",
    )
    is_nantes = _lay_out(plan, listing, tables, options, inspector)
    settle_times(plan, options.interval)
    if not plan.sequences:
        raise nothing_readable(plan)
    annotate(plan, tables, options)
    if not is_nantes:
        read = {path.resolve() for path in plan.tables}
        found = [file for file in listing.others if file.lower().endswith(_TABLE_SUFFIXES)]
        unread = [file for file in found if (plan.root / file).resolve() not in read]
        plan.note("Tables that were not read; --table names one", unread)
    foreign = [file for file in listing.others if file.lower().endswith(suffixes.FOREIGN)]
    plan.note("Files in formats that Morphogen cannot read", foreign)
    plan.note("Folders that cannot be opened, skipped", listing.closed_folders)
    _note_idle_options(plan, options, inspector)
    return plan


def nothing_readable(plan: Plan) -> MorphogenError:
    if plan.unreadable:
        file, _, why = plan.unreadable[0]
        return MorphogenError(f"Nothing in {plan.root} could be read: {file} ({why}).")
    return MorphogenError(f"{plan.root} holds no sequences. {' '.join(plan.notes)[:300]}")


def _usual_tables(listing: Listing) -> dict[str, Path]:
    inside = f"{nantes.FRAMES}/"  # A user may point at this folder, and keep tables in it.
    nested = [file.removeprefix(inside) for file in listing.others if file.startswith(inside)]
    return usual_tables(listing.root / inside, nested) | usual_tables(listing.root, listing.others)


def _lay_out(
    plan: Plan, listing: Listing, tables: Tables, options: ReadOptions, inspector: Inspector
) -> bool:
    """Find the sequences and their frames. Returns whether they are the Nantes set's."""
    frames = FrameTable(plan, tables.frames, listing.media) if tables.frames else None
    files: Sequence[str] = listing.media
    if frames:
        files = list(dict.fromkeys([*(row.file for row in frames.rows), *files]))
    matches = Matches(plan, files, options.pattern) if options.pattern else None
    if matches:
        files = list(matches.by_file)
    table_names = bool(frames and "sequence" in frames.table)
    if frames and matches:
        table_names &= "sequence" not in matches.roles
        _let_pattern_win(plan, frames, matches)
    is_nantes = not (table_names or matches) and nantes.is_nantes(files)
    if frames and table_names:
        _from_table(plan, listing, files, frames, matches, inspector, options)
    elif is_nantes:
        nantes.from_nantes(plan, listing, files, options)
    else:
        found = catalogue(plan, listing, without_derived(plan, files), inspector)
        if matches:
            from_pattern(plan, found, matches, inspector, options)
        else:
            from_names(plan, found, inspector, options)
    if frames:
        frames.apply(table_names)
    if matches:
        add_labels(plan, matches)
    return is_nantes


def _let_pattern_win(plan: Plan, frames: FrameTable, matches: Matches) -> None:
    roles = sorted(matches.roles & {"sequence", "stage"})
    if matches.roles & {"time", "hours"}:
        roles += ["time", "step"]
        frames.forget_times()
    titles = [title for role in roles for title in frames.table.titles(role)]
    plan.note(f"Columns of {frames.table.path.name} that --pattern replaces", titles)


def _from_table(
    plan: Plan,
    listing: Listing,
    files: Sequence[str],
    frames: FrameTable,
    matches: Matches | None,
    inspector: Inspector,
    options: ReadOptions,
) -> None:
    names = frames.sequences_by_file()
    found = catalogue(plan, listing, [file for file in files if names.get(file)], inspector)
    row_of = {file: row for row, file in enumerate(names)}
    found = replace(found, stills=sorted(found.stills, key=row_of.__getitem__))
    series_names = {f"/{stack.part}" for stack in found.stacks if stack.part}

    def sequences_of(sighting: Sighting) -> list[str]:
        stack = sighting.stack
        if stack is None:
            return names[sighting.file]
        listed = list(dict.fromkeys(n for file in stack.members for n in names.get(file, ())))
        if stack.part and any(name[name.rfind("/") :] in series_names for name in listed):
            return [name for name in listed if name.endswith(f"/{stack.part}")]
        return listed

    from_sightings(plan, found, sequences_of, matches, inspector, options, frames.has_times)
    used = {row.file for row in frames.rows}.union(*(stack.members for stack in found.stacks))
    unlisted = [file for file in files if file not in used]
    plan.note(f"Images that {frames.table.path.name} does not list, left out", unlisted)
    owner = {suffixes.without_suffix(file): own[0] for file, own in names.items() if own}
    plan.unreadable = [(file, owner.get(name, name), why) for file, name, why in plan.unreadable]


def annotate(plan: Plan, tables: Tables, options: ReadOptions) -> None:
    """Apply the tables that speak of whole sequences. --table has the last word."""
    for table in filter(None, (tables.sequences, tables.onsets, tables.own)):
        is_asked = table is tables.own
        holds_onsets = table is tables.onsets or "onset" in table.path.name.lower()
        onsets = onsets_in(table, holds_onsets, options.stage_order)
        if onsets:
            from_onsets(plan, table.path, onsets, options, is_asked)
        else:
            from_sequence_table(plan, table)


def _note_idle_options(plan: Plan, options: ReadOptions, inspector: Inspector) -> None:
    headers = inspector.findings.headers
    arrays = [file for file in headers if not file.lower().endswith(suffixes.PICTURES)]
    has_axes = any(not header.is_movie for file in arrays for header in headers[file])
    idle = []
    if options.plane is not None and not plan.had_planes:
        idle.append("--plane (the data has one focal plane)")
    if options.axes and not has_axes:
        idle.append("--axes (pictures and videos have no axes to name)")
    if options.stage_order and not any(e.stage for one in plan.sequences for e in one.entries):
        idle.append("--stage-order (the data has no stages)")
    if options.use_predicted and not plan.tables:
        idle.append("--use-predicted (the data has no table)")
    plan.note("Options that have no effect", idle)
