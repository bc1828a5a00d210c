"""Sequences that a pattern or a table's column names."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

from morphogen.data.formats.suffixes import without_suffix
from morphogen.data.layouts.assembly import Assembly, Sighting
from morphogen.data.layouts.by_name import from_names
from morphogen.data.layouts.capture_times import use_capture_times
from morphogen.data.layouts.catalogue import Catalogue
from morphogen.data.layouts.inspector import Inspector
from morphogen.data.layouts.patterns import Matches
from morphogen.data.layouts.plan import Plan, natural
from morphogen.data.names.reading import first_roles
from morphogen.data.names.timeline import Timeline
from morphogen.data.names.timeline import timeline as timeline_of
from morphogen.data.options import ReadOptions

_CLOCK_PROBES = 4
_LAYOUT_ROLES = {"sequence", "time", "hours", "channel", "plane"}


def from_pattern(
    plan: Plan, found: Catalogue, matches: Matches, inspector: Inspector, options: ReadOptions
) -> None:
    if not matches.roles & _LAYOUT_ROLES:
        from_names(plan, found, inspector, options)
        return

    def sequence_of(sighting: Sighting) -> list[str]:
        folder = sighting.file.rpartition("/")[0] or plan.root.resolve().name
        own = matches.text(sighting.file, "sequence").strip("/_-. ")
        if not own and "/" in str(options.pattern):
            return [_folder_without_time(matches, sighting.file) or plan.root.resolve().name]
        return [own or folder]

    found = replace(found, stills=natural(found.stills))
    from_sightings(plan, found, sequence_of, matches, inspector, options)


def _folder_without_time(matches: Matches, file: str) -> str:
    """A folder for each time point names no sequence."""
    groups = matches.by_file[file]
    moments = [
        text for role in ("time", "hours", "channel", "plane") for text in groups.get(role, ())
    ]
    *folders, name = file.split("/")
    in_folders = [text for text in moments if text not in name or text in folders]
    return "/".join(one for one in folders if not any(text in one for text in in_folders))


def from_sightings(
    plan: Plan,
    found: Catalogue,
    sequences_of: Callable[[Sighting], Sequence[str]],
    matches: Matches | None,
    inspector: Inspector,
    options: ReadOptions,
    times_follow: bool = False,
) -> None:
    """Add the sequences that `sequences_of` names, with what else a pattern says of their files.

    Files keep the order of `found` unless their names show another. With `times_follow`, a table
    is going to give their times, so no other order is looked for.
    """
    sightings = [Sighting(file) for file in found.stills]
    for stack in found.stacks:
        matched = (file for file in stack.members if not matches or file in matches.by_file)
        sightings.append(Sighting(next(matched), stack=stack))
    timeline = _describe(sightings, matches) if matches else None
    by_name = defaultdict(list)
    for sighting in sightings:
        for name in sequences_of(sighting):
            part = sighting.stack.part if sighting.stack else ""
            is_named = not part or name.endswith(f"/{part}")
            by_name[name if is_named else f"{name}/{part}"].append(sighting)
    assembly = Assembly(plan, options)
    added = []
    for name, own in by_name.items():
        if timeline:
            own.sort(key=attrgetter("time"))
        elif not times_follow or own[0].stack or own[0].channel:
            _sort_by_names(own)
        added.append(assembly.add(name, own, bool(timeline and timeline.timed)))
        if timeline and timeline.needs_origin and not own[0].stack:
            added[-1].start_at_zero()
    assembly.finish()
    for sequence in added:
        if all(math.isnan(entry.time) for entry in sequence.entries):
            for position, entry in enumerate(sequence.entries):
                entry.time = position
    if not times_follow and not (timeline and timeline.timed):
        use_capture_times(plan, added, inspector, may_reorder=timeline is None)


def _describe(sightings: Sequence[Sighting], matches: Matches) -> Timeline | None:
    timeline = matches.timeline([sighting.file for sighting in sightings])
    for row, sighting in enumerate(sightings):
        sighting.channel = matches.text(sighting.file, "channel")
        sighting.plane = matches.text(sighting.file, "plane")
        if timeline:
            sighting.time = float(timeline.times[row])
            sighting.step = math.nan if timeline.steps is None else float(timeline.steps[row])
    return timeline


def _sort_by_names(sightings: list[Sighting]) -> None:
    """By their dates or numbers where all are named alike: spreadsheets sort t10 before t2."""
    files = [sighting.file for sighting in sightings]
    if len(files) < 2 or len(set(files)) < len(files):
        return
    roles = first_roles(files[:: max(1, len(files) // _CLOCK_PROBES)])
    if any(map(roles.clock_of, roles.time)):
        roles = first_roles(files)
    has_one_order = all(len(clock.orders) < 2 for clock in roles.clocks)
    is_complete = all(column.is_complete for column in roles.time)
    if any(map(roles.clock_of, roles.time)) and has_one_order and is_complete:
        by_name = {file: place for place, file in enumerate(natural(files))}
        times = timeline_of(roles.supposing(undecided=roles.specimen)).times.tolist()
        place = {file: (time, by_name[file]) for file, time in zip(files, times, strict=True)}
        sightings.sort(key=lambda sighting: place[sighting.file])
    elif are_named_alike(files) or sightings[0].channel:
        by_name = {file: place for place, file in enumerate(natural(files))}
        sightings.sort(key=lambda sighting: by_name[sighting.file])


def are_named_alike(files: Sequence[str]) -> bool:
    return len({re.sub(r"\d+", "", without_suffix(file).casefold()) for file in files}) == 1
