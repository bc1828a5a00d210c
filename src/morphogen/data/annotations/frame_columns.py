"""The columns of a table of frames that need more than reading as text."""

import numpy as np

from morphogen.data.annotations.finding import is_from_version_1
from morphogen.data.tables import Table
from morphogen.data.tables.stage_columns import FRAME_WORDS
from morphogen.data.times import HOURS_PER_UNIT, Times
from morphogen.errors import MorphogenError, require

_LONGEST_FRAME_NUMBER = 9  # In digits.


def row_times(table: Table) -> tuple[Times, bool]:
    """The rows' times, and whether those are hours."""
    if "time" not in table:
        found = table.times("step") if "step" in table else Times(np.full(len(table.rows), np.nan))
        return found, False
    units = {unit.lower() for unit in table.labels("time_unit")} - {""}
    require(len(units) < 2, f"{table.path} has times in {' and '.join(units)}. Use one unit.")
    unit = units.pop() if units else ""
    if unit in FRAME_WORDS:
        return table.times("time", 1), False
    if unit and unit not in HOURS_PER_UNIT:
        raise MorphogenError(f"{table.path}: the time unit '{unit}' is neither hours nor frames.")
    found = table.times("time", HOURS_PER_UNIT.get(unit))
    if is_from_version_1(table):  # It wrote frame numbers and hours alike.
        return found, bool(np.nanmedian(np.diff(found.hours)) != 1)
    return found, True


def frame_numbers(table: Table) -> list[int | None]:
    """Positions in stacks. They count from 1, as in Fiji, unless the table has a frame 0."""
    cells = table.labels("frame")
    for cell in set(cells) - {""}:
        if not cell.isdecimal() or len(cell) > _LONGEST_FRAME_NUMBER:
            where = table.where(cells.index(cell))
            raise MorphogenError(f"{where}: the frame '{cell}' is not a whole number.")
    first = 0 if any(cell and int(cell) == 0 for cell in cells) else 1
    return [int(cell) - first if cell else None for cell in cells]


def require_one_spelling(table: Table, names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in dict.fromkeys(names):
        other = seen.setdefault(name.casefold(), name)
        require(
            other == name,
            f"{table.path}: the sequences '{other}' and '{name}' differ only in letter case. "
            "Spell them alike, or name them apart.",
        )
