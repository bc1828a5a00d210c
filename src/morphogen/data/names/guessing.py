"""Which number is time, where no word says so."""

import numpy as np

from morphogen.data.names.columns import Column
from morphogen.data.names.likeness import Likeness
from morphogen.data.names.roles import Roles, UnclearNamesError, shown
from morphogen.data.names.vocabulary import DAY_LETTER, POSITION_LETTERS, Kind
from morphogen.data.timelapse import Array

_MAY_COUNT_TIME = (Kind.NUMBER, Kind.COUNTER, Kind.SHOT, Kind.SPECIMEN)
_MOST_RIVALS = 3

# How often each sort of number is time, from the least to the most.
_NAMED_FOLDER, _SPECIMEN_OR_FOLDER, _AFTER_A_WORD, _COUNTED_FOLDER, _BARE, _COUNTER = range(6)


def candidates(roles: Roles) -> list[Column]:
    """The numbers that could be time."""
    numbers = [
        column
        for column in (*roles.specimen, *roles.undecided)
        if column.is_number and column.is_complete and column.kind in _MAY_COUNT_TIME
    ]
    folders = [column for column in roles.names.varying if column.in_folder]
    folders += [*roles.channel, *roles.plane]
    in_names = [column for column in numbers if not column.in_folder]
    # A number that only repeats what the folder or a word says belongs to the specimen's name.
    words = [column for column in roles.undecided if column.kind is Kind.WORD]
    for fixed in ([*folders, *words], folders):
        own = [column for column in in_names if not roles.names.determine(fixed, column)]
        if own:
            break
    return own + [column for column in numbers if column.in_folder and column.label is not None]


def _likelihood(column: Column) -> int:
    is_counter = column.kind in (Kind.COUNTER, Kind.SHOT)
    if column.in_folder:
        if is_counter and column.label != "run":
            return _COUNTED_FOLDER
        if column.label == DAY_LETTER:
            return _AFTER_A_WORD
        return _SPECIMEN_OR_FOLDER if column.label == "" else _NAMED_FOLDER
    if is_counter:
        return _COUNTER
    if column.label in ("", "t", DAY_LETTER):
        return _BARE
    is_a_place = column.may_be_well or column.label in POSITION_LETTERS
    return _SPECIMEN_OR_FOLDER if is_a_place or column.kind is Kind.SPECIMEN else _AFTER_A_WORD


def guess_time(roles: Roles, likeness: Likeness) -> None:
    """Choose the column for time. None is chosen where each file is a specimen of its own."""
    found = candidates(roles)
    if not found:
        return
    best = max(found, key=lambda column: _rank(roles, column, found))
    needs_proof = best.in_folder and _likelihood(best) < _AFTER_A_WORD
    if needs_proof and not _folders_are_time(roles, best, likeness):
        return
    rivals = [column for column in found if column is not best and _cross(roles, best, column)]
    for rival in sorted(rivals, key=_likelihood, reverse=True)[:_MOST_RIVALS]:
        best = _better(roles, best, rival, likeness)
    roles.assign(best, roles.time)


def _rank(roles: Roles, column: Column, found: list[Column]) -> tuple[bool, int, bool, float]:
    """First, a number that alone tells a sequence's files apart. Among those, an even one."""
    others = [one for one in roles.names.varying if one.in_folder or one not in found]
    alone = not column.in_folder and _likelihood(column) > _SPECIMEN_OR_FOLDER
    alone = alone and all(roles.names.determine([*others, column], one) for one in found)
    is_even = len(set(np.diff(np.unique(column.numbers)))) == 1
    return alone, _likelihood(column), is_even or not alone, column.place[1] * (-1 if alone else 1)


def _runs(roles: Roles, column: Column) -> list[list[int]]:
    """Files that differ in `column`, and in nothing that is independent of it."""
    names = roles.names
    others = [one for one in names.varying if not names.determine([column], one)]
    others = [one for one in others if one.kind is not Kind.SETTING]
    return [run for run in names.groups(others, [column.numbers]) if len(run) > 1]


def _cross(roles: Roles, one: Column, other: Column) -> bool:
    """Whether each changes while the other stays, so that either could be time."""
    names = roles.names
    if names.determine([one], other) or names.determine([other], one):
        return False
    return all(2 * sum(map(len, _runs(roles, column))) > len(names) for column in (one, other))


def _better(roles: Roles, best: Column, rival: Column, likeness: Likeness) -> Column:
    own_runs = _runs(roles, best)
    rival_runs = _runs(roles, rival)
    is_tie = _likelihood(best) == _likelihood(rival)
    if likeness.is_time(rival_runs, own_runs):
        if is_tie or (likeness.has_order(rival_runs) and not likeness.has_order(own_runs)):
            return rival
    elif is_tie:
        if likeness.is_time(own_runs, rival_runs):
            return best
    elif not likeness.casts_doubt(own_runs, rival_runs):
        return best
    if not is_tie and likeness.has_order(own_runs):
        return best
    readings = [
        (f"If {shown(roles, time)} is", roles.supposing(time=[time], specimen=[other]))
        for time, other in ((best, rival), (rival, best))
    ]
    raise UnclearNamesError("which number is the time", readings)


def _folders_are_time(roles: Roles, column: Column, likeness: Likeness) -> bool:
    """Numbered folders that hold the same names: a folder for each time, or for each specimen."""
    runs = _runs(roles, column)
    if not runs:
        return False
    if likeness.has_order(runs):
        return True
    if len(set(roles.names.stems)) == 1 or column.kind is Kind.SPECIMEN:
        return False
    if likeness.persists(roles.seams(roles.names.groups([], _by(roles, column)), [column])):
        return True
    raise UnclearNamesError(
        f"whether the folder {shown(roles, column)} is a time",
        [("If it is", roles.supposing(time=[column]))],
    )


def _by(roles: Roles, column: Column) -> list[Array]:
    return [column.numbers, np.unique(roles.names.stems, return_inverse=True)[1]]
