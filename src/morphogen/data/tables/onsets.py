"""Onset tables: when each stage begins in each specimen, in the long form or the wide one."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from morphogen.data.tables.cells import as_label, plain
from morphogen.data.tables.facts import row_facts
from morphogen.data.tables.roles import Chosen
from morphogen.data.tables.stage_columns import FRAME_WORDS, onset_texts, split_unit, stage_columns
from morphogen.data.tables.table import ORIGINS, Table, read_table
from morphogen.data.tables.writing import condition_title, grade_title, write_table
from morphogen.data.times import HOURS_PER_UNIT, parse_times
from morphogen.errors import require
from morphogen.storage import PathLike, atomic_file

HOURS = "hours"
FRAMES = "frames"


@dataclass(frozen=True)
class Onset:
    """One row of the long form. Without a stage, it only describes its sequence."""

    sequence: str
    stage: str = ""
    onset: float = math.nan  # NaN where the stage was skipped or not reached.
    origin: str = "placed"  # Or accepted, predicted, or pending for a stage not yet marked.
    exclude: bool = False
    grades: dict[str, str] = field(default_factory=dict)
    group: str = ""
    conditions: dict[str, str] = field(default_factory=dict)
    split: str = ""


@dataclass(frozen=True)
class OnsetTable:
    unit: str  # "hours", "frames", or blank where the table does not say.
    rows: Sequence[Onset]
    stage_order: Sequence[str] = ()  # That of the wide form's columns.


def read_onsets(path: PathLike, columns: Chosen | None = None) -> OnsetTable:
    """Every row of an onset table, predicted ones too. The wide form is turned into the long one.

    Raises:
        MorphogenError: The file is no such table, or a cell cannot be read.
    """
    table = read_table(Path(path), columns or {}, "sequence")
    found = onsets_in(table, holds_onsets=True)
    assert found is not None
    return found


def write_onsets(path: PathLike, table: OnsetTable) -> None:
    """Replace `path` at once with the long form, so that a reader never sees half of it."""
    rows = table.rows
    grades = list(dict.fromkeys(title for row in rows for title in row.grades))
    conditions = list(dict.fromkeys(title for row in rows for title in row.conditions))
    optional = [title for title in ("group", "split") if any(getattr(row, title) for row in rows)]
    header = ["sequence", "stage", "onset", "time_unit", "origin", "exclude", *optional]
    header += [*map(grade_title, grades), *map(condition_title, conditions)]

    def cells(row: Onset) -> list[object]:
        return [
            *(row.sequence, row.stage, float(row.onset), table.unit, row.origin),
            "yes" if row.exclude else "",
            *(getattr(row, title) for title in optional),
            *(row.grades.get(title, "") for title in grades),
            *(row.conditions.get(title, "") for title in conditions),
        ]

    with atomic_file(Path(path)) as partial:
        write_table(partial, header, map(cells, rows))


def onsets_in(
    table: Table, holds_onsets: bool, stage_order: Sequence[str] = ()
) -> OnsetTable | None:
    """The onsets in a table without a file column, or None if it only describes sequences."""
    if "stage" in table:
        return _long_form(table, holds_onsets)
    positions = stage_columns(table, stage_order, holds_onsets)
    if positions or holds_onsets:
        return _wide_form(table, positions)
    return None


def _long_form(table: Table, holds_onsets: bool) -> OnsetTable | None:
    role = next((role for role in ("onset", "time", "frame", "step") if role in table), None)
    require(
        role or not holds_onsets,
        f"{table.path} has no column 'onset'. Choose one with --column onset=NAME.",
    )
    if not role:
        return None
    position = table.roles[role][0]
    title = table.header[position]
    unit, onsets = _onsets(table, position, _unit_word(title))
    table = replace(table, roles=table.roles | {"onset": [position]})
    cells = zip(_blank_rows(table), table.labels("stage"), onsets, strict=True)
    return OnsetTable(unit, [replace(row, stage=stage, onset=at) for row, stage, at in cells])


def _wide_form(table: Table, positions: list[int]) -> OnsetTable:
    titles = [split_unit(table.header[position]) for position in positions]
    said = next((unit for _, unit in titles if unit), "")  # Often only the first title has it.
    columns = [
        _onsets(table, position, unit or said)
        for position, (_, unit) in zip(positions, titles, strict=True)
    ]
    stages = [as_label(stage) for stage, _ in titles]
    rows = []
    for i, row in enumerate(_blank_rows(replace(table, roles=table.roles | {"onset": positions}))):
        own = [
            replace(row, stage=stage, onset=onsets[i])
            for stage, (_, onsets) in zip(stages, columns, strict=True)
        ]
        rows += own or [row]
    return OnsetTable(_one_unit(table, [unit for unit, _ in columns]), rows, stages)


def _blank_rows(table: Table) -> list[Onset]:
    """What each row says, apart from its stages."""
    rows = []
    cells = zip(table.cells("sequence"), table.labels("origin"), row_facts(table), strict=True)
    for i, (sequence, typed, facts) in enumerate(cells):
        origin = typed.lower() or "placed"
        require(
            origin in ORIGINS,
            f"{table.where(i)}: the origin '{typed}' is none of {', '.join(ORIGINS)}.",
        )
        rows.append(Onset(sequence, origin=origin, **vars(facts)))
    return rows


def _unit_word(text: str) -> str:
    """The one unit that a title or a caption names. "Day 3" is a name, and no unit."""
    words = re.findall(r"\b[a-z]+\b(?! \d)", plain(text))
    units = {word for word in words if word in (*HOURS_PER_UNIT, *FRAME_WORDS)} - {"s", "d"}
    if plain(text).endswith((" s", " d")):
        units.add(plain(text)[-1])
    return units.pop() if len(units) == 1 else ""


def _onsets(table: Table, position: int, titled: str) -> tuple[str, list[float]]:
    """One column's unit, and its values in hours or frames."""
    where = f"{table.path}, column '{table.header[position]}'"
    texts = onset_texts(table, position)
    usual = titled or _unit_word(table.caption)
    words = [cell.lower() or usual for cell in table.labels("time_unit")]
    stated = {word for word in words if word}
    if len(stated) == 1:
        words = [*stated] * len(words)
    onsets = [math.nan] * len(texts)
    units = []
    for word in dict.fromkeys(words):
        require(
            word in ("", *HOURS_PER_UNIT, *FRAME_WORDS),
            f"{table.path}: the time unit '{word}' is neither hours nor frames.",
        )
        rows = [i for i, own in enumerate(words) if own == word]
        own_texts = [texts[i] for i in rows]
        times = parse_times(own_texts, where, HOURS_PER_UNIT.get(word, 1), table.decimal_comma)
        require(not times.are_dates, f"{where} holds dates. Give hours or frames instead.")
        for i, value in zip(rows, times.hours.tolist(), strict=True):
            onsets[i] = value
        spelled_out = any(re.search(r"[a-z:]", text.lower()) for text in own_texts)
        units.append(FRAMES if word in FRAME_WORDS else HOURS if word or spelled_out else "")
    return _one_unit(table, units), onsets


def _one_unit(table: Table, units: Sequence[str]) -> str:
    stated = set(units) - {""}
    require(len(stated) < 2, f"{table.path} mixes hours and frames. Use one of them.")
    return stated.pop() if stated else ""
