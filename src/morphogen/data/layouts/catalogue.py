"""Tell single frames from whole recordings, however many files hold one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from morphogen.data.formats import suffixes
from morphogen.data.formats.headers import Header
from morphogen.data.layouts.inspector import Inspector
from morphogen.data.layouts.plan import Plan, natural
from morphogen.data.layouts.scan import Listing
from morphogen.data.names.fields import SEPARATORS, shared_start
from morphogen.data.names.likeness import sample
from morphogen.data.names.stacks import are_time_points

_PROBES = 8
_MOST_CHANNELS = 6
_LARGER = 1.8  # A file this much larger than the single frames beside it may hold two.
_ALWAYS_OPENED = (*suffixes.VIDEOS, *suffixes.VENDOR, suffixes.ZARR, ".npz")


@dataclass(eq=False)
class Stack:
    """One series, with the file through which it is opened."""

    file: str
    series: int
    header: Header
    part: str  # Its name, where its file holds several.

    @property
    def members(self) -> list[str]:
        return self.header.members or [self.file]


@dataclass
class Catalogue:
    stills: list[str]
    stacks: list[Stack]


def catalogue(
    plan: Plan, listing: Listing, files: Sequence[str], inspector: Inspector
) -> Catalogue:
    """Sort `files` by their headers. Where many are named alike, a few stand for the rest."""
    stills = [file for file in files if file.lower().endswith(suffixes.PICTURES)]
    unknown = set(files) - set(stills)
    stacks: list[Stack] = []
    for index in listing.indexes if unknown else ():
        stacks += _stacks_in(index, inspector, unknown)
    damaged = []
    for alike in _by_shape(unknown):
        opened = _worth_opening(alike, listing, inspector)
        for file in natural(opened):
            if file in unknown and not inspector.headers(file):
                why = inspector.findings.damage.get(file, "unreadable: it holds no frames")
                damaged.append((file, suffixes.without_suffix(file), why))
                unknown.remove(file)
            elif file in unknown and _holds_a_recording(inspector.headers(file)):
                stacks += _stacks_in(file, inspector, unknown)
    time_points = _time_points(stacks)
    stacks = [stack for stack in stacks if stack.file not in time_points]
    plan.leave_out(damaged)
    missing = {file for stack in stacks for file in stack.header.missing_files}
    plan.note("Files that a recording's metadata lists, but that are missing", natural(missing))
    seen = inspector.findings.headers.values()
    plan.had_planes |= any(h.planes > 1 or h.guessed == "Q" for headers in seen for h in headers)
    return Catalogue(stills + sorted(unknown | time_points), stacks)


def _by_shape(files: set[str]) -> list[list[str]]:
    shapes = defaultdict(list)
    for file in sorted(files):
        shapes[re.sub(r"[\dA-F-]{36}|\d+", "", file.rpartition("/")[2])].append(file)
    return list(shapes.values())


def _holds_a_recording(headers: Sequence[Header]) -> bool:
    return len(headers) > 1 or any(len(one.frames) != 1 or one.members for one in headers)


def _worth_opening(alike: list[str], listing: Listing, inspector: Inspector) -> list[str]:
    if alike[0].lower().endswith(_ALWAYS_OPENED):
        return alike
    probed = sample(alike, _PROBES)
    if any(_holds_a_recording(inspector.headers(file)) for file in probed):
        return alike
    readable = [file for file in probed if inspector.headers(file)]
    largest = max((listing.sizes.get(file, 0) for file in readable), default=0)
    return [file for file in alike if listing.sizes.get(file, 0) >= _LARGER * largest]


def _stacks_in(file: str, inspector: Inspector, unknown: set[str]) -> list[Stack]:
    """The series of `file` that lie in any of `unknown`, which loses all their files."""
    found = [
        Stack(file, i, header, header.name) for i, header in enumerate(inspector.headers(file))
    ]
    found = [stack for stack in found if not unknown.isdisjoint(stack.members)]
    owners = defaultdict(list)
    for stack in found:
        owners[stack.members[0]].append(stack)
    for together in owners.values():
        are_distinct = len({stack.part for stack in together}) == len(together)
        for number, stack in enumerate(together, 1):
            stack.part = "" if len(together) == 1 else stack.part if are_distinct else str(number)
    unknown.discard(file)
    unknown.difference_update(*(stack.members for stack in found))
    return found


def _time_points(stacks: Sequence[Stack]) -> set[str]:
    """Files such as t001.tif, whose one axis of unproven meaning is planes or channels."""
    by_axis = defaultdict(list)
    for stack in stacks:
        if stack.header.guessed and not stack.header.members and not stack.part:
            by_axis[stack.header.guessed].append(stack.file)
    found: set[str] = set()
    for axis, files in by_axis.items():
        lie_in_folders = all("/" in file for file in files)
        are_channel_files = axis == "C" and lie_in_folders and _are_short(stacks, files)
        if len(files) > 1 and (are_time_points(files, axis) or are_channel_files):
            found.update(files)
    return found


def _are_short(stacks: Sequence[Stack], files: list[str]) -> bool:
    chosen = set(files)
    lengths = {len(stack.header.frames) for stack in stacks if stack.file in chosen}
    return len(lengths) == 1 and lengths.pop() <= _MOST_CHANNELS


def spread_name(stack: Stack, root_name: str) -> str:
    """For a recording in several files: its folder, or what its files' names share."""
    folder = stack.file.rpartition("/")[0]
    if stack.file.lower().endswith(suffixes.MICRO_MANAGER_METADATA):
        return folder or root_name
    paths = [suffixes.without_suffix(member) for member in stack.members]
    shared = shared_start(paths)
    if shared not in paths:  # Then it ends within a field, such as the _T of _T0.
        shared = re.sub(r"(?:[_. -]?(?<![a-z])[a-z]{1,2}|[_. -])?\d*$", "", shared, flags=re.I)
    return shared.rstrip(SEPARATORS + "/") or root_name
