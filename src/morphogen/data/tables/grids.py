"""A CSV, TSV or xlsx file as numbered rows of text."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import time, timedelta
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from morphogen.data.options import MAX_TABLE_BYTES
from morphogen.data.tables.cells import FORMULA, tidy
from morphogen.errors import MorphogenError, require

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

Row = tuple[int, list[str]]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def grids(path: Path) -> Iterator[tuple[Iterator[Row], str]]:
    """Each way to see the file as rows: a sheet of a workbook, or text with one separator."""
    if is_workbook(path):
        for sheet in _workbook(path).worksheets:
            sheet.reset_dimensions()  # Some programs state A1:A1 whatever the sheet holds.
            yield _filled([_cell_text(cell) for cell in row] for row in sheet.iter_rows()), ""
    else:
        text = read_text(path)
        for separator in ",;\t|":
            yield text_rows(path, text, separator), separator


def read_text(path: Path) -> str:
    import charset_normalizer

    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_bytes(_content(path), cp_isolation=encodings).best()
    require(text is not None, f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    return str(text)


def text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        yield from _filled(reader)
    except csv.Error as error:
        raise MorphogenError(f"{path}, line {reader.line_num}: {error}.") from error


def _content(path: Path) -> bytes:
    require(path.is_file(), f"{path} does not exist, or is not a file.")
    require(path.suffix.lower() not in (".xls", ".ods"), f"Save {path} as .xlsx or CSV.")
    require(
        path.stat().st_size <= MAX_TABLE_BYTES,
        f"{path} is larger than {MAX_TABLE_BYTES // 10**6} MB, the limit for a table.",
    )
    try:
        return path.read_bytes()
    except OSError as error:
        raise MorphogenError(f"{path} cannot be read ({error.strerror}).") from error


def _workbook(path: Path) -> Any:
    import openpyxl

    try:
        return openpyxl.load_workbook(io.BytesIO(_content(path)), read_only=True, data_only=True)
    except (BadZipFile, KeyError, ValueError) as error:
        raise MorphogenError(f"{path} is not a readable Excel workbook ({error}).") from error


def _cell_text(cell: Any) -> str:
    """What the user typed, as far as the value and its format tell."""
    value = cell.value
    shown = cell.number_format or ""
    if isinstance(value, timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, time) and "s" not in shown.lower():
        return f"{value:%H:%M}"  # Under the title "time (min)", these are minutes and seconds.
    if isinstance(value, int) and set(shown) == {"0"}:
        return str(value).zfill(len(shown))  # 7 shown as 007
    return "" if value is None else str(value)


def _filled(rows: Iterable[list[str]]) -> Iterator[Row]:
    """Numbered rows with tidy cells, without empty rows and trailing empty cells."""
    for line, row in enumerate(rows, 1):
        cells = [_unguarded(tidy(cell)) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _unguarded(cell: str) -> str:
    """Without the apostrophe that `write_table` puts before what looks like a formula."""
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell
