"""The columns of a table of boxes or points, under the titles that common tools give them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from morphogen.cropping.survey import MARGIN
from morphogen.data.tables import Table, as_label, read_columns
from morphogen.data.timelapse import Array
from morphogen.data.times import parse_times
from morphogen.errors import MorphogenError, require

# Each is a set of titles that go together, best first.
_CENTRES = (
    ("position x", "position y"),
    ("x", "y"),
    ("x px", "y px"),
    ("x pixels", "y pixels"),
    ("centre x", "centre y"),
    ("center x", "center y"),
    ("x center", "y center"),
    ("centroid x", "centroid y"),
    ("location center x", "location center y"),
    ("centroid 1", "centroid 0"),
    ("cx", "cy"),
)
_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x min", "y min", "x max", "y max"),
    ("left", "top", "right", "bottom"),
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("bbox 1", "bbox 0", "bbox 3", "bbox 2"),
)
_TOP_LEFTS = (("bx", "by"), ("left", "top"))
_WIDTHS = ("width", "width px", "w", "size")
_HEIGHTS = ("height", "height px", "h")
_SPECIMEN_SIZES = {"diameter": 1, "radius": 2}
NAMES = ("sequence", "specimen", "track id", "track", "particle", "name", "id", "well", "label")
FIELDS = ("field", "position")
FRAMES = ("frame", "slice")
TIMES = ("time", "hours", "step", "time h", "time min", "time s", "t")

_TRACKMATE_HEADER_ROWS = 3  # Under the first: long titles, short titles and units.
_MICROMETRES = re.compile(r"\((microns?|[uμµ]m|micromet(er|re)s?)\)", re.I)
_LARGEST_NUMBER = 1e7


@dataclass(frozen=True, eq=False)
class BoxColumns:
    table: Table
    centres: Array  # (rows, 2)
    widths: Array  # Of the windows; 0 for points.
    from_trackmate: bool
    unit: str  # "pixels", "micrometres", or "calibrated": whichever the image had.


def read_box_columns(path: Path) -> BoxColumns:
    """Raises MorphogenError if the table has no places, or a cell is no number."""
    together = [title for titles in (*_CENTRES, *_CORNERS, *_TOP_LEFTS) for title in titles]
    single = (*_WIDTHS, *_HEIGHTS, *_SPECIMEN_SIZES, *NAMES, *FIELDS, *FRAMES, *TIMES, "quality")
    table = read_columns(path, ["x", *together, *single])
    from_trackmate = "track id" in table and "quality" in table
    unit = "pixels"
    if from_trackmate:
        table, unit = _without_trackmate_titles(table)
    require(table.rows, f"{path} has a header but no rows.")
    centres, widths = _boxes(table)
    for row in np.flatnonzero(np.isnan(centres).any(1))[:1]:
        raise MorphogenError(f"{table.where(row)}: the place is blank.")
    for row in np.flatnonzero(widths < 0)[:1]:
        raise MorphogenError(f"{table.where(row)}: the box's size is negative.")
    return BoxColumns(table, centres, np.nan_to_num(widths), from_trackmate, unit)


def first_of(table: Table, titles: tuple[str, ...]) -> str:
    """The first title that the table has, or ""."""
    return next((title for title in titles if title in table), "")


def numbers(table: Table, title: str) -> Array:
    """NaN for a blank, or for every row if there is no such column."""
    texts = [cell.removesuffix("px") if as_label(cell) else "" for cell in table.cells(title)]
    where = f"{table.path}, column '{title}'"
    try:
        parsed = parse_times(texts, where, 1, table.decimal_comma)
    except MorphogenError as error:
        raise MorphogenError(re.sub("as a (time|date).*", "as a number.", str(error))) from error
    plausible = not (parsed.are_dates or np.any(np.abs(parsed.hours) > _LARGEST_NUMBER))
    require(plausible, f"{where} must hold numbers of pixels or frames.")
    return parsed.hours


def _without_trackmate_titles(table: Table) -> tuple[Table, str]:
    top = table.cells(first_of(table, ("position x", "x")))[:_TRACKMATE_HEADER_ROWS]
    titles = [cell for cell in top if not re.search(r"\d", cell)]
    unit = "calibrated"
    for cell in titles:
        if cell.startswith("("):
            unit = "micrometres" if _MICROMETRES.fullmatch(cell) else "pixels"
            known = unit == "micrometres" or cell.lower().startswith("(pixel")
            require(known, f"{table.path} gives places in {cell}. Export pixels or microns.")
    return replace(table, rows=table.rows[len(titles) :], lines=table.lines[len(titles) :]), unit


def _boxes(table: Table) -> tuple[Array, Array]:
    def columns(choices: tuple[tuple[str, ...], ...]) -> Array | None:
        for titles in choices:
            if all(title in table for title in titles):
                return np.column_stack([numbers(table, title) for title in titles])
        return None

    corners = columns(_CORNERS)
    if corners is not None:
        sides = np.abs(corners[:, 2:] - corners[:, :2])
        return (corners[:, :2] + corners[:, 2:]) / 2, sides.max(1)

    widths = numbers(table, first_of(table, _WIDTHS))
    heights = numbers(table, first_of(table, _HEIGHTS))
    heights = np.where(np.isnan(heights), widths, heights)
    centres = columns(_TOP_LEFTS)
    if centres is not None:
        centres = centres + np.column_stack([widths, heights]) / 2
    else:
        centres = columns(_CENTRES)
    if centres is None:
        raise MorphogenError(
            f"{table.path} has no places. It needs the columns x and y, or xmin, ymin, xmax and "
            f"ymax, in pixels. Its columns are {', '.join(table.header[:20])}."
        )
    widths = np.fmax(widths, heights)
    for title, to_diameter in _SPECIMEN_SIZES.items():
        widths = np.where(np.isnan(widths), MARGIN * to_diameter * numbers(table, title), widths)
    return centres, widths
