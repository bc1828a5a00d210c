"""What each varying column of the names is taken to mean, and the refusal where that is unclear."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from morphogen.data.names.clocks import Clock
from morphogen.data.names.columns import Column, Names
from morphogen.data.names.likeness import Seam
from morphogen.data.timelapse import Array


@dataclass
class Roles:
    names: Names
    clocks: list[Clock]
    specimen: list[Column] = field(default_factory=list)
    time: list[Column] = field(default_factory=list)
    channel: list[Column] = field(default_factory=list)
    plane: list[Column] = field(default_factory=list)
    undecided: list[Column] = field(default_factory=list)  # In the end: those that mean nothing.

    def assign(self, column: Column, role: list[Column]) -> None:
        """Move a column to one of the lists above, which all stay in the order of the path."""
        for other in (self.specimen, self.time, self.channel, self.plane, self.undecided):
            if column in other:
                other.remove(column)
        role.append(column)
        role.sort(key=lambda one: one.place)

    def supposing(self, **columns: Sequence[Column]) -> "Roles":
        """A copy in which these columns have these roles."""
        lists = (self.specimen, self.time, self.channel, self.plane, self.undecided)
        copy = Roles(self.names, self.clocks, *map(list, lists))
        for role, moved in columns.items():
            for column in moved:
                copy.assign(column, getattr(copy, role))
        return copy

    @property
    def track(self) -> list[Column]:
        """The columns in which the files of one specimen, channel and plane agree."""
        return [*self.specimen, *self.channel, *self.plane]

    def clock_of(self, column: Column) -> Clock | None:
        return next((clock for clock in self.clocks if column in clock.columns), None)

    def values(self, column: Column) -> Array:
        """What to sort files by, if the column is time."""
        clock = self.clock_of(column)
        return clock.seconds if clock else column.numbers

    def tracks(self) -> list[list[int]]:
        return self.names.groups(self.track, [self.values(column) for column in self.time])

    def seams(self, tracks: Sequence[Sequence[int]], columns: Sequence[Column]) -> list[Seam]:
        """The runs on both sides of each place where `columns` change within a track."""
        numbers = self.names.group_numbers(columns).tolist()
        seams: list[Seam] = []
        for track in tracks:
            runs = [list(run) for _, run in groupby(track, numbers.__getitem__)]
            seams += pairwise(runs)
        return seams


class UnclearNamesError(Exception):
    """The names can be read in several ways. Each comes with words that describe it."""

    def __init__(self, doubt: str, readings: Sequence[tuple[str, Roles]]) -> None:
        super().__init__(doubt)
        self.doubt = doubt
        self.readings = readings


def shown(roles: Roles, column: Column) -> str:
    """A column's first field as it is written, in quotes."""
    row, found = next((row, found) for row, found in enumerate(column.fields) if found)
    text = (roles.names.folders if column.in_folder else roles.names.stems)[row]
    return f'"{text[found.start : found.end]}"'
