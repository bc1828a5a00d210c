"""A plate's positions: a lattice through the specimens that were found, and its names."""

import re
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from scipy.spatial import KDTree

from morphogen.cropping.plan import FieldPlan, Specimen
from morphogen.cropping.survey import on_whole_pixels
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

_MOST_LINES = 128  # The densest plates have 64 x 96 positions.
_ON_POSITION = 0.35  # In pitches.
_LEAST_ON_GRID = 0.8  # Of the specimens. If fewer fit, the grid is the wrong one.


@dataclass(frozen=True)
class Grid:
    rows: int
    columns: int

    @classmethod
    def parse(cls, text: str) -> "Grid":
        match = re.fullmatch(r"\s*(\d{1,3})\s*[x×*]\s*(\d{1,3})\s*", text, re.I)
        if not (match and all(1 <= int(count) <= _MOST_LINES for count in match.groups())):
            raise MorphogenError(
                f"--grid takes ROWSxCOLUMNS, such as 16x24, up to {_MOST_LINES} each; not {text}."
            )
        return cls(int(match[1]), int(match[2]))

    def name(self, row: int, column: int) -> str:
        lap, letter = divmod(row, len(ascii_uppercase))
        first = ascii_uppercase[lap - 1] if lap else ""
        return f"{first}{ascii_uppercase[letter]}{column + 1:02d}"


def arrange(plan: FieldPlan, grid: Grid) -> None:
    """Replace a plan's specimens by one for each position, with the plate's A01 at the top left.

    Raises:
        MorphogenError: The specimens do not lie on such a grid.
    """
    name = plan.recording.name
    landmarks = plan.landmarks
    require(len(plan.specimens) >= 3, f"{name} has too few specimens to show where --grid lies.")
    assert landmarks
    paths = np.array([specimen.path for specimen in plan.specimens])
    lattice = _lattice(paths[:, -1])
    steps = _steps(paths[:, -1], lattice)
    nearest = steps.round().astype(int)
    misses = np.abs(steps - nearest).max(1)

    middle = _steps(np.array([plan.recording.shape[1::-1]]) / 2 / landmarks.factor, lattice)[0]
    lines = nearest[misses < _ON_POSITION]
    counts = np.array([grid.columns, grid.rows])
    corner = np.array([_first_line(lines[:, i], counts[i], middle[i]) for i in range(2)])
    positions = nearest - corner
    on_grid = (misses < _ON_POSITION) & ((positions >= 0) & (positions < counts)).all(1)
    spans = np.ptp(lines, axis=0) + 1
    require(
        on_grid.mean() >= _LEAST_ON_GRID and _spills_little(lines - corner, counts),
        f"The specimens in {name} do not lie on a grid of {grid.rows} rows and {grid.columns} "
        f"columns. The nearest one has {spans[1]} rows and {spans[0]} columns.",
    )
    if np.any(spans < counts):
        plan.notes.append(
            f"{name} has outer rows or columns with no specimen, so its grid is taken to be "
            "centred in the field. Check the names in the overview."
        )

    taken: dict[tuple[int, ...], Specimen] = {}
    found = list(plan.specimens)
    for index in np.argsort(misses):
        position = tuple(positions[index])
        if on_grid[index] and position not in taken:
            taken[position] = found[index]
        else:
            plan.leave_out(found[index], "not at a position of the grid")

    plan.specimens = []
    empty = []
    for row, column in np.ndindex(grid.rows, grid.columns):
        label = grid.name(row, column)
        if (column, row) not in taken:
            centre = np.append(corner + np.array([column, row]), 1) @ lattice
            path = on_whole_pixels(np.tile(centre, (paths.shape[1], 1)), landmarks)
            taken[column, row] = Specimen(label, 0, path)
            empty.append(label)
        taken[column, row].label = label
        plan.specimens.append(taken[column, row])
    if empty:
        plan.notes.append(f"Empty positions in {name}, kept ({len(empty)}): {', '.join(empty)}")


def _lattice(centres: Array) -> Array:
    """(3, 2): a step to the next column, a step to the next row, and one position's place."""
    points = centres @ np.array([1, 1j])
    _, neighbours = KDTree(centres).query(centres, min(5, len(centres)))
    offsets = points[neighbours[:, 1:]] - points[:, None]
    shortest = np.quantile(np.abs(offsets[:, 0]), 0.3)
    adjacent = offsets[np.abs(offsets) < 1.25 * shortest]
    # Fourth powers make the four directions of a lattice one.
    heading = np.exp(1j * np.angle(np.sum((adjacent / np.abs(adjacent)) ** 4)) / 4)

    every = (points[:: max(1, len(points) // 100), None] - points).ravel() / heading
    across = heading * _pitch(every.real, every.imag, shortest)
    down = 1j * heading * _pitch(every.imag, every.real, shortest)
    origin = points[np.abs(points - points.mean()).argmin()]
    lattice = np.array([[z.real, z.imag] for z in (across, down, origin)])

    # The fit widens from the middle, so that a slight error in the pitch skips no line.
    for reach in 2.5 * 1.6 ** np.arange(10):
        steps = _steps(centres, lattice)
        near = (np.abs(steps).max(1) < reach) & (np.abs(steps - steps.round()).max(1) < 0.4)
        design = np.column_stack([steps[near].round(), np.ones(near.sum())])
        lattice += np.linalg.lstsq(design, centres[near] - design @ lattice)[0]
    return lattice


def _pitch(along: Array, aside: Array, shortest: float) -> float:
    """The usual distance between neighbouring lines, from the offsets between specimens."""
    ahead = along[(along > 0.6 * shortest) & (np.abs(aside) < 1.5 * shortest)]
    if not len(ahead):
        return shortest
    return float(np.median(ahead[ahead < 1.45 * max(ahead.min(), shortest)]))


def _steps(centres: Array, lattice: Array) -> Array:
    return np.asarray((centres - lattice[2]) @ np.linalg.inv(lattice[:2]))


def _first_line(lines: Array, count: int, middle: float) -> int:
    """That of the `count` lines which hold the most specimens; among equals, the most central."""
    firsts = np.arange(lines.min() - count + 1, lines.max() + 1)
    held = ((lines >= firsts[:, None]) & (lines < firsts[:, None] + count)).sum(1)
    best = firsts[held == held.max()]
    return int(best[np.abs(best + (count - 1) / 2 - middle).argmin()])


def _spills_little(positions: Array, counts: Array) -> bool:
    """A stray or two may lie beyond the grid, but not a row or column of specimens."""
    beyond = ((positions < 0) | (positions >= counts)).any(1).sum()
    return bool(beyond <= max(1, counts.min() / 3))
