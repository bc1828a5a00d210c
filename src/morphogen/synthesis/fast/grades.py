"""The grades of the real sequences, and which of them a request allows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import Array, Dataset
from morphogen.errors import MorphogenError, require

UNGRADED = -1
_MOST_GRADES = 30  # A column with more values is a measurement, which flags cannot express.
_BALANCE_FLOOR = 0.05  # Keeps the commonest kind from vanishing altogether.


@dataclass(frozen=True)
class Grades:
    names: dict[str, list[str]]  # Each column's grades, in order of appearance.
    rows: Array  # (sequences, columns): a position among those, or UNGRADED.

    @classmethod
    def of(cls, dataset: Dataset) -> "Grades":
        names = {}
        for column in dataset.grade_columns:
            found = list(dict.fromkeys(s.grades[column] for s in dataset if column in s.grades))
            if len(found) <= _MOST_GRADES:
                names[column] = found
        rows = np.full((len(dataset), len(names)), UNGRADED)
        for row, sequence in zip(rows, dataset, strict=True):
            for index, (column, found) in enumerate(names.items()):
                if column in sequence.grades:
                    row[index] = found.index(sequence.grades[column])
        return cls(names, rows)

    @property
    def graded(self) -> Array:
        return np.asarray((self.rows != UNGRADED).any(1))

    def same_as(self, row: int) -> Array:
        return np.asarray((self.rows == self.rows[row]).all(1))

    def named(self, positions: Array) -> dict[str, str]:
        pairs = zip(self.names.items(), positions, strict=True)
        return {column: names[index] for (column, names), index in pairs if index != UNGRADED}

    def allowed(self, request: str | int | None) -> Array:
        """Which sequences have the wanted grade: "B", or "TE=A,ICM=B" among several columns."""
        allowed = np.ones(len(self.rows), bool)
        if request is None:
            return allowed
        columns = list(self.names)
        require(columns, "This run was trained without grades, so --grade cannot steer it.")
        for part in str(request).split(","):
            column, _, grade = part.rpartition("=")
            require(
                column or len(columns) == 1,
                f"This run has the grades {' and '.join(columns)}. Write {columns[0]}={grade}.",
            )
            index = position_of(column, columns, "grade column") if column else 0
            wanted = position_of(grade, self.names[columns[index]], "grade")
            allowed &= self.rows[:, index] == wanted
        require(allowed.any(), f"No real sequence had the grades {request}.")
        return allowed

    def rarity(self) -> Array:
        """Weights under which each grade is drawn as often as the real data lacks it."""
        if not self.graded.any():
            return np.ones(len(self.rows))
        _, kinds, counts = np.unique(
            self.rows[self.graded], axis=0, return_inverse=True, return_counts=True
        )
        weights = np.zeros(len(self.rows))
        weights[self.graded] = (lack(counts) / counts)[kinds.ravel()]
        return weights


def lack(counts: Array) -> Array:
    """How many more each kind needs to be about as common as the commonest."""
    return np.asarray((1 + _BALANCE_FLOOR) * counts.max() - counts)


def position_of(name: str, names: Sequence[str], what: str) -> int:
    for index, known in enumerate(names):
        if known.casefold() == name.strip().casefold():
            return index
    raise MorphogenError(f"This run has no {what} '{name}'. It has {', '.join(names)}.")
