"""Once time is known: whether each other column names specimens, counts shots, or means nothing."""

from collections.abc import Sequence
from statistics import median, mode

from morphogen.data.names.columns import Column
from morphogen.data.names.likeness import Likeness, Seam
from morphogen.data.names.roles import Roles, UnclearNamesError, shown
from morphogen.data.names.vocabulary import Kind

_NEARLY_UNIQUE = 0.8  # The share of a track's files that have a value of their own.
_MUCH_CLOSER = 0.35


def settle_other_columns(roles: Roles, likeness: Likeness, time_is_guessed: bool) -> None:
    names = roles.names
    everything = names.distinct(names.varying)
    needed = list(roles.undecided)
    for column in sorted(needed, key=_first_to_go):
        rest = [other for other in needed if other is not column]
        if names.distinct([*roles.track, *roles.time, *rest]) == everything:
            needed = rest
    for column in needed:
        roles.assign(column, roles.specimen)
    for column in [] if time_is_guessed else list(roles.specimen):
        if _may_count_shots(roles, column) and _counts_shots(roles, column, likeness):
            roles.assign(column, roles.time)
    for column in list(roles.undecided):
        if column.kind is not Kind.SETTING and _still_names_specimens(roles, column, likeness):
            roles.assign(column, roles.specimen)


def _first_to_go(column: Column) -> tuple[bool, int, float]:
    return column.kind is not Kind.SETTING, -column.count, -column.place[1]


def _may_count_shots(roles: Roles, column: Column) -> bool:
    countable = column.kind in (Kind.NUMBER, Kind.COUNTER, Kind.SHOT, Kind.SPECIMEN)
    if column.in_folder or not countable or not column.is_complete or column.may_be_well:
        return False
    others = [other for other in (*roles.track, *roles.time) if other is not column]
    if roles.names.determine(others, column):
        return False
    if column.kind in (Kind.COUNTER, Kind.SHOT) or _never_repeats(roles):
        return True
    before = roles.names.before(column)
    is_site = before is not None and (before.kind is Kind.POSITION or before.may_be_well)
    return column.place > roles.time[0].place and not (is_site and column.label == "")


def _never_repeats(roles: Roles) -> bool:
    """Whether these roles would leave most specimens with one frame."""
    return median(map(len, roles.tracks())) == 1


def _counts_shots(roles: Roles, column: Column, likeness: Likeness) -> bool:
    """day1_2 may be the day's second shot, or the second specimen."""
    if column.kind is Kind.SHOT:
        return True
    as_shots = roles.supposing(time=[column])
    order = [*map(roles.values, roles.time), column.numbers]
    seams = roles.seams(roles.names.groups(as_shots.track, order), roles.time)
    runs = [run for seam in seams for run in seam]
    could_be_specimens = not _never_repeats(roles)
    has_days = any(map(roles.clock_of, roles.time))
    if likeness.persists(seams):
        if could_be_specimens:
            return False
    else:
        has_order = likeness.has_order(runs)
        if has_days and (has_order or _are_much_closer(roles, runs, likeness)):
            return True
        if has_order and likeness.has_order(roles.tracks()) is False:
            return True  # T1 is then no time, as `timeline.settle_parts` is going to find.
        has_own_word = column.kind is not Kind.COUNTER and column.label != ""
        if could_be_specimens and has_own_word:
            return False
        if has_days and has_order is None and likeness.goes_on(seams):
            return True
    readings = [("If it counts the shots of one specimen", as_shots)]
    if could_be_specimens:
        readings.insert(0, ("If it numbers specimens", roles))
        readings.append(
            ("If it alone is time", roles.supposing(specimen=roles.time, time=[column]))
        )
    raise UnclearNamesError(f"what {shown(roles, column)} counts", readings)


def _are_much_closer(roles: Roles, runs: list[Sequence[int]], likeness: Likeness) -> bool:
    return likeness.step(runs) < _MUCH_CLOSER * likeness.step(roles.tracks())


def _still_names_specimens(roles: Roles, column: Column, likeness: Likeness) -> bool:
    """For a column that the files differ without, as when each has a timestamp of its own."""
    names = roles.names
    if names.determine(roles.track, column):
        return True
    tracks = roles.tracks()
    values = names.distinct([*roles.track, column])
    if values > _NEARLY_UNIQUE * len(names):
        return False
    seams = roles.seams(tracks, [column])
    comes_back = len(seams) + len(tracks) > values
    if comes_back and (column.kind is Kind.WORD or _takes_turns(seams)):
        return True
    goes_on = likeness.goes_on(seams)
    if goes_on is not None:
        return not goes_on
    if comes_back:
        raise UnclearNamesError(
            f"whether {shown(roles, column)} tells specimens apart",
            [("If it does not", roles), ("If it does", roles.supposing(specimen=[column]))],
        )
    # Specimens that already have names seldom follow each other without overlap. Stages do.
    return not roles.specimen


def _takes_turns(seams: Sequence[Seam]) -> bool:
    lengths = [len(before) for before, _ in seams]
    return lengths.count(mode(lengths)) >= _NEARLY_UNIQUE * len(lengths)
