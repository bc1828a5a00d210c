"""CSV output that spreadsheets open safely, and that reads back as it was."""

import codecs
import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from morphogen.data.tables.cells import FORMULA, plain
from morphogen.data.tables.roles import CONDITION_MARK, GRADE_MARK, find_roles

# Columns that Morphogen adds to its tables. They are neither labels nor conditions.
OWN_TITLES = (
    *("frames", "synthetic", "real", "note"),
    *("earliest", "latest", "status", "confidence", "trained on"),
)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which no text can run as a formula. Reading undoes the guard.

    A file that is not plain ASCII starts with a byte order mark, without which Excel garbles it.
    """
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_safe, header))
        writer.writerows(map(_safe, row) for row in rows)
    with path.open("rb") as written:
        is_ascii = all(line.isascii() for line in written)
    if not is_ascii:
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes())


def _safe(cell: object) -> object:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{cell:.10g}"
    if isinstance(cell, str) and FORMULA.match(cell):
        return f"'{cell}"
    return cell


def grade_title(column: str) -> str:
    """A title under which a grade column is recognised when the table is read again."""
    known = column.casefold() in ("te", "icm") or "grade" in column.casefold().split()
    return column if known else GRADE_MARK + column


def condition_title(column: str) -> str:
    """A title under which a condition keeps its name when the table is read again."""
    roles = find_roles(["sequence", column], {})
    has_a_role = any(1 in positions for positions in roles.values())
    return CONDITION_MARK + column if has_a_role or plain(column) in OWN_TITLES else column
