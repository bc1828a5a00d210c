"""Tables as spreadsheets save them, read into columns with known roles; and safe CSV output."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import charset_normalizer

from morphogen.data.options import MAX_FRAMES, MAX_TABLE_BYTES
from morphogen.data.timelapse import Array
from morphogen.data.times import HOURS_PER_UNIT, parse_times, unit_in
from morphogen.errors import MorphogenError, require, require_choice

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_UNITS = "|".join(HOURS_PER_UNIT)
# For each role, the titles that are recognised without --column, best first.
_TITLES = {
    "file": ("file", "file ?name|file ?path|path|image|image name|image file"),
    "sequence": ("sequence", "sequence (id|name)|video|video name"),
    "frame": ("frame", "frame (index|number)"),
    "time": (
        "hours",
        f"(elapsed ?)?(time ?)?(elapsed ?)?(in )?({_UNITS})(?<!^[sd])( h| elapsed)?",
        "time|elapsed|elapsed time|time elapsed|time ?stamp|date ?time",
        "date",
    ),
    "step": ("step", "time ?point"),
    "stage": ("stage", "phase"),
    "group": ("group", "group id|patient|patient id"),
    "grade": ("grade( .+)?|.+ grade|te|icm",),
    "split": ("split",),
}
_MISSING = {
    "",
    "na",
    "n/a",
    "nan",
    "null",
    "-",
    "?",
    "–",
    "—",
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEADER_SEARCH_ROWS = 50

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[int]
    columns: dict[str, dict[str, list[str]]]  # role -> title -> cells
    decimal_comma: bool

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def cells(self, role: str) -> list[str]:
        """A role's cells. Several columns for one role are joined."""
        if role not in self:
            return [""] * len(self.lines)
        rows = zip(*self.columns[role].values(), strict=True)
        return [(" " if role == "time" else "_").join(filter(None, row)) for row in rows]

    def labels(self, role: str) -> list[str]:
        return [as_label(cell) for cell in self.cells(role)]

    def times(self, role: str) -> tuple[Array, bool]:
        title = next(iter(self.columns[role]))
        unit = unit_in(title) if role == "time" else 1
        texts = ["" if cell.lower() in _MISSING else cell for cell in self.cells(role)]
        return parse_times(texts, f"{self.path}, column '{title}'", unit, self.decimal_comma)


def tidy(text: str) -> str:
    """Without the differences that nobody sees: kinds of space, and ways to encode a letter."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", " ").split())


def as_label(cell: str) -> str:
    """Blank for the usual marks of a missing value; 2.0 is the label 2."""
    return "" if cell.lower() in _MISSING else re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def read_table(path: Path, chosen: Mapping[str, str | Sequence[str]], needs: str) -> Table:
    """Read the table whose header has a column for one of the roles in `needs` ("a|b")."""
    named = {
        "time" if role.lower() == "hours" else role.lower(): [n] if isinstance(n, str) else list(n)
        for role, n in chosen.items()
    }
    for role in named:
        require_choice("The role in --column", role, tuple(_TITLES))
    tables, widest = [], list[str]()
    for rows, separator in _grids(path):
        for _, header in islice(rows, _HEADER_SEARCH_ROWS):
            widest = max(widest, header, key=len)
            roles = _roles(header, named)
            if any(role in roles for role in needs.split("|")):
                tables.append((header, roles, list(islice(rows, MAX_FRAMES + 1)), separator))
                break
    require(widest, f"{path} is empty.")
    role = needs.split("|")[0]
    require(
        tables,
        f"{path} has no column '{named.get(role, [role])[0]}'. Its columns are "
        f"{', '.join(widest[:20])}. Choose one with --column {role}=NAME.",
    )
    require(
        len(tables) == 1 or path.suffix.lower() != ".xlsx",
        f"{path} has {len(tables)} sheets with such a table. Keep them in one sheet.",
    )
    header, roles, body, separator = max(tables, key=lambda table: (len(table[1]), len(table[0])))
    body = [(line, cells) for line, cells in body if cells != header]
    _check(path, header, roles, body, named)
    columns = {
        role: {header[i]: [row[i] if i < len(row) else "" for _, row in body] for i in positions}
        for role, positions in roles.items()
    }
    return Table(path, [line for line, _ in body], columns, separator == ";")


def _check(
    path: Path,
    header: list[str],
    roles: dict[str, list[int]],
    body: list[Row],
    named: dict[str, list[str]],
) -> None:
    require(body, f"{path} has a header but no rows.")
    require(len(body) <= MAX_FRAMES, f"{path} has more than {MAX_FRAMES:,} rows, the limit.")
    titles = [_plain(title) for title in header]
    for name in (name for names in named.values() for name in names):
        require(
            _plain(name) in titles,
            f"{path} has no column '{name}'. Its columns are {', '.join(header[:20])}.",
        )
    for role, positions in roles.items():
        found = [header[i] for i in positions]
        distinct = len({titles[i] for i in positions}) == len(found)
        require(
            len(found) == 1
            or (distinct and (role in (*named, "grade") or _plain(found[0]) == "date")),
            f"{path} has {len(found)} columns for {role} ({', '.join(found)}). "
            f"Rename one, or choose with --column {role}=NAME.",
        )
    for line, cells in body:
        require(
            len(cells) <= len(header) or path.suffix.lower() == ".xlsx",
            f"{path}, line {line}: {len(cells)} cells under {len(header)} column titles. "
            "Put quotes around values that hold the separator.",
        )


def _plain(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.casefold()))


def _roles(header: list[str], named: dict[str, list[str]]) -> dict[str, list[int]]:
    titles = [_plain(title) for title in header]
    roles = {
        role: [i for name in names for i, title in enumerate(titles) if title == _plain(name)]
        for role, names in named.items()
    }
    taken = {i for positions in roles.values() for i in positions}
    for role, patterns in _TITLES.items():
        for pattern in patterns:
            if role not in named and not roles.get(role):
                roles[role] = [
                    i for i, t in enumerate(titles) if i not in taken and re.fullmatch(pattern, t)
                ]
    if "time" not in named and "date" in titles and [titles[i] for i in roles["time"]] == ["time"]:
        roles["time"].insert(0, titles.index("date"))  # A date and a time of day belong together.
    return {role: positions for role, positions in roles.items() if positions}


def _grids(path: Path) -> Iterator[tuple[Iterator[Row], str]]:
    """Each way to see the file as rows: a sheet of a workbook, or text with one separator."""
    if path.suffix.lower() != ".xlsx":
        text = read_text(path)
        for separator in ",;\t|":
            yield text_rows(path, text, separator), separator
        return
    import openpyxl

    _require_readable(path)
    try:
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), True, data_only=True)
    except (BadZipFile, KeyError, ValueError) as error:
        raise MorphogenError(f"{path} is not a readable Excel workbook ({error}).") from error
    for sheet in workbook.worksheets:
        yield _filled([_cell_text(cell) for cell in row] for row in sheet.iter_rows()), ""


def _cell_text(cell: object) -> str:
    value, shown = getattr(cell, "value", None), getattr(cell, "number_format", None) or ""
    if hasattr(value, "total_seconds"):
        return f"{value.total_seconds()} s"  # type: ignore[union-attr]
    if isinstance(value, int) and set(shown) == {"0"}:
        return str(value).zfill(len(shown))  # 7 shown as 007
    return "" if value is None else str(value)


def _require_readable(path: Path) -> None:
    require(path.is_file(), f"{path} does not exist, or is not a file.")
    require(path.suffix.lower() not in (".xls", ".ods"), f"Save {path} as .xlsx or CSV.")
    require(
        path.stat().st_size <= MAX_TABLE_BYTES,
        f"{path} is larger than {MAX_TABLE_BYTES // 10**6} MB, the limit for a table.",
    )


def read_text(path: Path) -> str:
    _require_readable(path)
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    require(text is not None, f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    return str(text)


def text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        yield from _filled(reader)
    except csv.Error as error:
        raise MorphogenError(f"{path}, line {reader.line_num}: {error}.") from error


def _filled(rows: Iterable[list[str]]) -> Iterator[Row]:
    """Numbered rows with tidy cells, without empty rows and trailing empty cells."""
    for line, row in enumerate(rows, 1):
        cells = list(map(tidy, row))
        cells = [c[1:] if c[:1] == "'" and _FORMULA.match(c) else c for c in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which no text can run as a formula. `read_table` undoes the guard."""

    def safe(cell: object) -> object:
        if isinstance(cell, float):
            return "" if cell != cell else f"{cell:.10g}"
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(safe, header))
        writer.writerows(map(safe, row) for row in rows)
