"""From the names of whole stacks and videos to their specimens, channels and parts."""

from collections.abc import Callable, Sequence

import numpy as np

from morphogen.data.names.columns import Column
from morphogen.data.names.likeness import Likeness, Seam, sample
from morphogen.data.names.optics import settle_channels
from morphogen.data.names.reading import first_roles
from morphogen.data.names.roles import Roles
from morphogen.data.names.vocabulary import Kind
from morphogen.data.timelapse import Array

_SEAMS_TRIED = 3
_ENDS = (0, 1, -2, -1)  # The frames of a stack that show whether it meets another.

LookInside = Callable[[str, int], Array | None]  # The thumbnail of one frame of a file.


def read_stack_names(files: Sequence[str], look: LookInside) -> Roles:
    """Stacks are specimens of their own, unless they are channels or go on from one another.

    Raises:
        UnclearNamesError: A field could be a channel or a specimen.
    """
    roles = first_roles(files)
    last_numbers = [one for one in roles.undecided if one.key == (0, Kind.NUMBER, 0)]
    may_be_parts = [*roles.time, *last_numbers]
    for column in [*roles.time, *roles.undecided]:
        roles.assign(column, roles.specimen)
    # Rows count the ends of the stacks, four to a file.
    ends = Likeness(lambda row: look(files[row // len(_ENDS)], _ENDS[row % len(_ENDS)]))
    for column in reversed(may_be_parts):
        clock = roles.clock_of(column)
        whole = [one for one in (clock.columns if clock else [column]) if one in roles.specimen]
        if whole and _are_parts(roles, whole, ends):
            for one in whole:
                roles.assign(one, roles.time)
    settle_channels(roles, Likeness(lambda row: look(files[row], -1)))
    return roles


def part_order(roles: Roles) -> list[Array]:
    """What to sort a recording's files by. The first often has no number."""
    return [np.nan_to_num(roles.values(column), nan=-1) for column in roles.time]


def _are_parts(roles: Roles, columns: list[Column], ends: Likeness) -> bool:
    joined = roles.supposing(time=columns)
    tracks = roles.names.groups(joined.track, part_order(joined))
    seams = [
        (_ends_of(before[-1]), _ends_of(after[0])) for before, after in roles.seams(tracks, columns)
    ]
    if not seams:
        return False
    if columns[0].kind is Kind.PART:
        return True
    names_a_time = not columns[0].is_number
    tried: list[Seam] = sample(seams, _SEAMS_TRIED)
    return all(ends.goes_on([seam], by_brightness=names_a_time) for seam in tried)


def _ends_of(row: int) -> range:
    return range(row * len(_ENDS), (row + 1) * len(_ENDS))


def are_time_points(files: Sequence[str], guessed_axis: str) -> bool:
    """Whether the names count time, so that the files' own lone axis is planes or channels."""
    roles = first_roles(files)
    if not roles.time or not roles.time[-1].is_complete:
        return False
    time = roles.time[-1]
    later = [column for column in roles.names.columns if column.place > time.place]
    has_own_axis = guessed_axis in "ZC"
    later = [column for column in later if column.count > 1 or not has_own_axis]
    if any(column.kind not in (Kind.CHANNEL, Kind.POSITION, Kind.SETTING) for column in later):
        return False
    if time.kind is Kind.PART:
        return False
    return time.kind is Kind.TIME or time.label == "day" or (has_own_axis and time.count > 2)
