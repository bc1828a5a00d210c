"""From the names of single frames to their specimens, times, channels and planes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.names.clocks import names_and_clocks
from morphogen.data.names.columns import Column
from morphogen.data.names.fields import Dialect
from morphogen.data.names.guessing import candidates, guess_time
from morphogen.data.names.likeness import Likeness
from morphogen.data.names.optics import find_optics, settle_channels, unlisted_channel_words
from morphogen.data.names.roles import Roles
from morphogen.data.names.specimens import settle_other_columns
from morphogen.data.names.timeline import Timeline, settle_parts, timeline
from morphogen.data.names.vocabulary import Kind
from morphogen.data.timelapse import Array

_MOST_TEMPERATURES = 5
_NAMES_A_SPECIMEN = (Kind.POSITION, Kind.VESSEL, Kind.SPECIMEN)


@dataclass(frozen=True)
class Reading:
    """How one family of names reads. Without a timeline, each file is a specimen of its own."""

    roles: Roles
    timeline: Timeline | None


def first_roles(files: Sequence[str]) -> Roles:
    """The roles that the vocabulary alone gives."""
    names, clocks = names_and_clocks(files, Dialect(channel_words=unlisted_channel_words(files)))
    roles = Roles(names, clocks)
    for column in names.varying:
        if roles.clock_of(column) or column.kind in (Kind.TIME, Kind.PART):
            roles.assign(column, roles.time)
        elif column.in_folder or column.kind in _NAMES_A_SPECIMEN:
            roles.assign(column, roles.specimen)
        else:
            roles.assign(column, roles.undecided)
    find_optics(roles)
    return roles


def read_names(files: Sequence[str], look: Callable[[str], Array | None]) -> Iterator[Reading]:
    """A reading for each family of names among `files`.

    Raises:
        UnclearNamesError: Neither the names nor the thumbnails from `look` settle a role.
    """
    roles = first_roles(files)
    _drop_false_times(roles)
    divide = _dividing_column(roles)
    if divide:
        for has_it in (True, False):
            family = [
                f for f, found in zip(files, divide.fields, strict=True) if bool(found) == has_it
            ]
            yield from read_names(family, look)
        return
    likeness = Likeness(lambda row: look(files[row]))
    is_guessed = all(column.kind is Kind.PART for column in roles.time)
    if is_guessed:
        guess_time(roles, likeness)
    if roles.time:
        settle_other_columns(roles, likeness, is_guessed)
        settle_parts(roles, likeness)
    else:
        for column in [one for one in roles.undecided if one.kind is not Kind.SETTING]:
            roles.assign(column, roles.specimen)
    settle_channels(roles, likeness)
    yield Reading(roles, timeline(roles) if roles.time else None)


def _drop_false_times(roles: Roles) -> None:
    """An experiment's date, or a name that only happens to look like a time, is no time."""
    names = roles.names
    words = [column for column in roles.undecided if column.kind is Kind.WORD]
    for column in list(roles.time):
        if _may_be_temperature(column) and not roles.clock_of(column):
            column.kind = Kind.NUMBER
            roles.assign(column, roles.specimen if column.in_folder else roles.undecided)
            if len(candidates(roles)) == 1 and not roles.time:
                roles.assign(column, roles.time)
    for column in list(roles.time):
        clock = roles.clock_of(column)
        whole = clock.columns if clock else (column,)
        others = [one for one in (*roles.time, *candidates(roles)) if one not in whole]
        fixed = [one for one in (*roles.track, *words) if one not in others]
        is_fixed = all(names.determine(fixed, one) for one in whole)
        has_rival = any(not names.determine(fixed, other) for other in others)
        if (is_fixed and has_rival) or _is_rare(roles, column):
            roles.assign(
                column, roles.specimen if column.in_folder or is_fixed else roles.undecided
            )


def _may_be_temperature(column: Column) -> bool:
    """T10 and T20, unlike t1, t2 and t3."""
    if column.label != "t" or column.kind is not Kind.TIME or column.count > _MOST_TEMPERATURES:
        return False
    values = np.unique(column.numbers[np.isfinite(column.numbers)])
    return bool(values[0] > 1 and (np.diff(values) > 1).all())


def _is_rare(roles: Roles, column: Column) -> bool:
    """Whether most of the files that lie beside those with the field lack it."""
    folders = roles.names.folders
    with_it = {folder for folder, field in zip(folders, column.fields, strict=True) if field}
    return 2 * len(column.present) < sum(folder in with_it for folder in folders)


def _dividing_column(roles: Roles) -> Column | None:
    """The likeliest column of time, if only some of the names have it."""
    in_names = [column for column in roles.names.columns if not column.in_folder]
    numbers = [column for column in in_names if column.is_number and column.count > 1]
    likely = roles.time or [column for column in numbers if column.key[2] <= 0]
    if not likely:
        return None
    best = max(likely, key=lambda column: len(column.present))
    if not best.is_complete:
        return best
    return next((column for column in roles.time if not column.is_complete), None)
