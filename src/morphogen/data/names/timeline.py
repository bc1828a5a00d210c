"""Turn one or several columns of time into each file's time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.names.clocks import Clock, Scale, unwrapped
from morphogen.data.names.columns import Column
from morphogen.data.names.likeness import Likeness
from morphogen.data.names.roles import Roles, UnclearNamesError, shown
from morphogen.data.names.vocabulary import Kind
from morphogen.data.timelapse import Array

_COUNTER_PERIOD = 10_000  # Cameras number their photos with four digits.
_DAY = 86_400

Part = tuple[Column, ...]  # A counter, or all the columns of one clock.


@dataclass(frozen=True)
class Timeline:
    times: Array  # For each file.
    timed: bool  # Whether those are hours.
    needs_origin: bool = False
    steps: Array | None = None  # The files' own numbers, where they have them.


def parts_of(roles: Roles) -> list[Part]:
    """From the slowest to the fastest: a date first, and else as they stand in the path."""
    clocks = map(roles.clock_of, roles.time)
    found = [
        clock.columns if clock else (one,) for clock, one in zip(clocks, roles.time, strict=True)
    ]
    return sorted(dict.fromkeys(found), key=lambda part: not _is_date(roles.clock_of(part[0])))


def _is_date(clock: Clock | None) -> bool:
    return clock is not None and clock.scale is Scale.DATE


def _suffices(roles: Roles, part: Part) -> bool:
    return all(roles.names.determine([*roles.track, *part], column) for column in roles.time)


def settle_parts(roles: Roles, likeness: Likeness) -> None:
    """Of several columns of time, a slow one may name an experiment, and so other specimens."""
    for part in parts_of(roles):
        if all(roles.names.determine(roles.track, column) for column in part):
            _make_specimen(roles, part)
    for part in parts_of(roles)[:-1]:
        is_in_doubt = part[0].kind is not Kind.PART and not _suffices(roles, part)
        if is_in_doubt and not _goes_on(roles, part, likeness):
            _make_specimen(roles, part)
    for part in parts_of(roles):
        clock = roles.clock_of(part[0])
        if clock and len(clock.orders) > 1:
            doubt = f"which part of the date {shown(roles, part[0])} is the day"
            raise UnclearNamesError(doubt, [("", roles)])


def _make_specimen(roles: Roles, part: Part) -> None:
    for column in part:
        if column.count > 1:
            roles.assign(column, roles.specimen)


def _goes_on(roles: Roles, outer: Part, likeness: Likeness) -> bool:
    parts = parts_of(roles)
    inner = parts[parts.index(outer) + 1 :]
    is_needed = not any(_suffices(roles, part) for part in inner)
    if is_needed and roles.clock_of(inner[0][0]):
        return False  # Real times that start again belong to another recording.
    tracks = roles.names.groups(roles.track, [roles.values(part[0]) for part in parts])
    seams = roles.seams(tracks, outer)
    verdict = likeness.goes_on(seams)
    if verdict is not None:
        return verdict
    clock = roles.clock_of(outer[0])
    if not is_needed or (clock and clock.scale is Scale.AGE):
        return True
    apart = roles.supposing(specimen=[column for column in outer if column.count > 1])
    raise UnclearNamesError(
        f"whether recordings go on from one {shown(roles, outer[0])} to the next",
        [("If each is another specimen", apart), ("If they go on", roles)],
    )


def timeline(roles: Roles) -> Timeline:
    parts = parts_of(roles)
    whole = [part for part in parts if len(parts) == 1 or _suffices(roles, part)]
    if any(part[0].kind is Kind.PART for part in parts):
        whole = [part for part in whole if roles.clock_of(part[0])]
    clocks = [clock for clock in (roles.clock_of(part[0]) for part in whole) if clock]
    counters = [part[0] for part in whole if not roles.clock_of(part[0])]
    steps = _counted(roles, counters[0]) if counters else None
    if clocks:
        clock = max(clocks, key=lambda one: len(np.unique(one.seconds)))
        return Timeline(_hours(roles, clock), True, clock.scale is not Scale.AGE, steps)
    if steps is not None:
        return Timeline(steps, False, steps=steps)
    return Timeline(_ranks(roles, [roles.values(part[0]) for part in parts]), False)


def _counted(roles: Roles, column: Column) -> Array:
    if all(len(field.value) == len(str(_COUNTER_PERIOD - 1)) for field in column.present):
        return _unwrapped(roles, column.numbers, _COUNTER_PERIOD)
    return column.numbers


def _hours(roles: Roles, clock: Clock) -> Array:
    seconds = clock.seconds
    if clock.scale is Scale.TIME_OF_DAY:
        seconds = _unwrapped(roles, seconds, _DAY)
    if clock.scale is not Scale.AGE:
        seconds = seconds - seconds.min()
    return seconds / 3600


def _unwrapped(roles: Roles, values: Array, period: float) -> Array:
    if np.ptp(values) < period / 2:
        return values
    values = values.copy()
    for rows in roles.names.groups(roles.specimen):
        values[rows] = unwrapped(values[rows], period)
    return values


def _ranks(roles: Roles, order: Sequence[Array]) -> Array:
    ranks = np.zeros(len(roles.names))
    for rows in roles.names.groups(roles.specimen):
        moments = np.stack([values[rows] for values in order], 1)
        ranks[rows] = np.unique(moments, axis=0, return_inverse=True)[1].ravel()
    return ranks
