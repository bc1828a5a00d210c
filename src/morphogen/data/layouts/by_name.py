"""Sequences from the names of folders and files, where no pattern or table says more."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from morphogen.data.formats.suffixes import PICTURES, without_suffix
from morphogen.data.layouts.assembly import Assembly, Sighting
from morphogen.data.layouts.capture_times import use_capture_times
from morphogen.data.layouts.catalogue import Catalogue, Stack, spread_name
from morphogen.data.layouts.inspector import Inspector
from morphogen.data.layouts.plan import Plan, natural
from morphogen.data.names.columns import Column
from morphogen.data.names.naming import Title, sequence_names, title_of
from morphogen.data.names.reading import Reading, read_names
from morphogen.data.names.roles import Roles, UnclearNamesError
from morphogen.data.names.stacks import part_order, read_stack_names
from morphogen.data.names.suggestion import refusal
from morphogen.data.names.vocabulary import DERIVED
from morphogen.data.options import ReadOptions
from morphogen.data.timelapse import Array
from morphogen.errors import require


@dataclass
class _Found:
    """The single frames of one specimen."""

    title: Title
    sightings: list[Sighting]
    reading: Reading


def without_derived(plan: Plan, files: Sequence[str]) -> list[str]:
    """Without masks, thumbnails and the like, unless there is nothing else."""
    derived = {file for file in files if DERIVED.search(file)}
    if len(derived) == len(files):
        return list(files)
    plan.note("Masks, thumbnails and overlays, left out", natural(derived))
    return [file for file in files if file not in derived]


def from_names(plan: Plan, found: Catalogue, inspector: Inspector, options: ReadOptions) -> None:
    """Add a sequence for each specimen among the single frames and the stacks.

    Raises:
        MorphogenError: The names can be read in several ways. It gives a --pattern for each.
    """
    assembly = Assembly(plan, options)
    try:
        add_stacks(assembly, found.stacks, inspector)
        _add_stills(assembly, _without_repeating_folders(plan, found.stills), inspector)
    except UnclearNamesError as unclear:
        raise refusal(plan.root, unclear) from None
    assembly.finish()


def _text(columns: Sequence[Column], row: int) -> str:
    fields = [column.fields[row] for column in columns]
    return "_".join((field.label + field.value).casefold() for field in fields if field)


def _sighting(roles: Roles, row: int) -> Sighting:
    file = roles.names.files[row]
    return Sighting(file, channel=_text(roles.channel, row), plane=_text(roles.plane, row))


def add_stacks(assembly: Assembly, stacks: Sequence[Stack], inspector: Inspector) -> None:
    root_name = assembly.plan.root.resolve().name
    in_file = defaultdict(list)
    for stack in stacks:
        if stack.header.members:
            name = "/".join(filter(None, [spread_name(stack, root_name), stack.part]))
            assembly.add(name, [Sighting(stack.file, stack=stack)], timed=False)
        else:
            in_file[stack.file].append(stack)
    if not in_file:
        return

    def look(file: str, end: int) -> Array | None:
        frames = in_file[file][0].header.frames
        return inspector.thumbnail(file, frames[end % len(frames)]) if frames else None

    roles = read_stack_names(list(in_file), look)
    clock = roles.clock_of(roles.time[0]) if roles.time else None
    for rows in roles.names.groups(roles.specimen, part_order(roles)):
        files = [roles.names.files[row] for row in rows]
        _require_one_format(assembly.plan, files)
        name = without_suffix(files[0])
        if len(rows) > 1:
            title = title_of(roles, rows[0])
            name = "/".join(filter(None, [title.folder, title.full])) or root_name
        parts = defaultdict(list)
        for row, file in zip(rows, files, strict=True):
            for stack in in_file[file]:
                sighting = _sighting(roles, row)
                sighting.stack = stack
                sighting.time = clock.seconds[row] / 3600 if clock else math.nan
                parts[stack.part].append(sighting)
        for part, sightings in parts.items():
            assembly.add(f"{name}/{part}" if part else name, sightings, timed=clock is not None)
        if roles.time and len(rows) > 1:
            assembly.continued.append(" + ".join(files))


def _require_one_format(plan: Plan, files: Sequence[str]) -> None:
    require(
        len({without_suffix(file).casefold() for file in files}) == len(files),
        f"{plan.root} holds the same stack in two formats, such as {files[0]}. Choose one, "
        f"as with --pattern '\\.{files[0].rpartition('.')[2]}$'",
    )


def _without_repeating_folders(plan: Plan, files: Sequence[str]) -> list[str]:
    """Without subfolders of a sequence that hold its frames again."""
    stems = defaultdict(set)
    for file in files:
        folder, _, name = file.rpartition("/")
        stems[folder].add(name.rpartition(".")[0])
    repeats = set()
    for folder in stems:
        parent, _, own = folder.rpartition("/")
        if (
            folder
            and parent in stems
            and (own == "F0" or (parent and stems[folder] & stems[parent]))
        ):
            repeats.add(folder)
    plan.note("Subfolders that repeat their sequence's frames, ignored", natural(repeats))
    return [file for file in files if file.rpartition("/")[0] not in repeats]


def _add_stills(assembly: Assembly, files: Sequence[str], inspector: Inspector) -> None:
    if not files:
        return
    plan = assembly.plan
    found = [
        one for reading in read_names(files, inspector.thumbnail) for one in _specimens(reading)
    ]
    found = _without_strays(plan, found)
    names = sequence_names([one.title for one in found], plan.root.resolve().name)
    added = []
    for name, one in zip(names, found, strict=True):
        timeline = one.reading.timeline
        added.append(assembly.add(name, one.sightings, bool(timeline and timeline.timed)))
        if timeline and timeline.needs_origin:
            added[-1].start_at_zero()
    use_capture_times(plan, added, inspector, may_reorder=True)


def _specimens(reading: Reading) -> list[_Found]:
    roles = reading.roles
    sightings = [_sighting(roles, row) for row in range(len(roles.names))]
    if reading.timeline:
        steps = reading.timeline.steps
        for row, time in enumerate(reading.timeline.times.tolist()):
            sightings[row].time = time
            sightings[row].step = math.nan if steps is None else float(steps[row])
    return [
        _Found(title_of(roles, rows[0]), [sightings[row] for row in rows], reading)
        for rows in roles.names.groups(roles.specimen)
    ]


def _without_strays(plan: Plan, found: list[_Found]) -> list[_Found]:
    """Without lone pictures that lie above or among real sequences, such as an overview."""
    lone = [one for one in found if one.reading.timeline is None]
    files = [one.sightings[0].file for one in lone]
    folders = [file.rpartition("/")[0] for file in files]
    if len(lone) == len(found) and not plan.sequences:
        are_told_apart = len(set(folders)) == len(folders) or all(map(_has_a_position, lone))
        require(
            are_told_apart,
            f"The names in {plan.root / folders[0]} have no numbers to order the frames by. "
            "List them in a frames.csv.",
        )
        return found
    busy = {
        s.file.rpartition("/")[0] for one in found if one.reading.timeline for s in one.sightings
    }
    beside_stacks = {
        sequence.entries[0].file.rpartition("/")[0]
        for sequence in plan.sequences
        if sequence.entries
    }
    crowded = {folder for folder, count in Counter(folders).items() if count > 1}
    strays = {
        id(one)
        for one, file, folder in zip(lone, files, folders, strict=True)
        if folder in busy
        or (
            file.lower().endswith(PICTURES)
            if folder in beside_stacks
            else not folder or folder in crowded
        )
    }
    left_out = [s.file for one in lone if id(one) in strays for s in one.sightings]
    plan.note("Images that belong to no sequence, left out", natural(left_out))
    return [one for one in found if id(one) not in strays]


def _has_a_position(one: _Found) -> bool:
    return any(column.is_number for column in one.reading.roles.specimen)
