"""Tell the columns that hold a stage's onsets from those that hold other numbers."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from morphogen.data.tables.cells import MISSING, plain
from morphogen.data.tables.table import Table
from morphogen.data.tables.writing import OWN_TITLES
from morphogen.data.timelapse import Array
from morphogen.data.times import HOURS_PER_UNIT, looks_like_time, parse_times

FRAME_WORDS = ("frame", "frames", "step", "steps")
NOT_REACHED = MISSING | {"x", "nd", "n.d.", "none", "never", "skipped", "not reached"}

_UNITS = "|".join([*HOURS_PER_UNIT, *FRAME_WORDS])
_UNIT_SUFFIX = re.compile(rf"\s*[(\[](?:in )?({_UNITS})[)\]]$|[ _](?:in )?({_UNITS})$", re.I)
_KNOWN_STAGE = re.compile(
    r"t ?(\d{1,2}|pb2?|pn[afb]?|pn\d|sc|m|mf|mp|sb|b|eb|hn|hb|hd)|\d+ ?(cells?|somites?)"
    r"|stage ?\w+|zygote|cleavage|compaction|morula|blastula|(early |expanded )?blastocyst"
    r"|gastrula(tion)?|epiboly|shield|hatch(ing|ed)|germinat(ion|ed)"
)
_KNOWN_CONDITION = re.compile(
    r"\b(temp(erature)?|plate|well|dish|slide|dose|conc(entration)?|age|bmi|ph|rep(licate)?|batch"
    r"|clutch|cycle|experiment|treatment|condition|strain|line|weight|mass|length|width|height"
    r"|size|area|diameter|score|id|no|nr|number|row|col(umn)?|position|year|date|rank|outcome)\b"
)
_IN_ORDER_SHARE = 0.8  # Leaves room for typing slips.
_TELLING_COLUMNS = 3  # Two rising numbers can be chance, as with a width and a length.


def split_unit(title: str) -> tuple[str, str]:
    """("t2", "h") from "t2 (h)". The unit is blank where the title has none."""
    suffix = _UNIT_SUFFIX.search(title)
    if not suffix:
        return title, ""
    return title[: suffix.start()], (suffix[1] or suffix[2]).lower()


def onset_texts(table: Table, position: int) -> list[str]:
    return ["" if cell.lower() in NOT_REACHED else cell for cell in table.column(position)]


def stage_columns(table: Table, stage_order: Sequence[str], holds_onsets: bool) -> list[int]:
    """The columns with a stage's onsets, if the table has a row for each specimen.

    Args:
        table: A table without a stage column.
        stage_order: The user's --stage-order. Columns with these titles are the stages.
        holds_onsets: Whether the file's name already says that there are such columns.
    """
    if "onset" in table:
        return table.roles["onset"]
    free = [i for i in table.other_columns() if plain(table.header[i]) not in OWN_TITLES]
    names = {i: plain(split_unit(table.header[i])[0]) for i in free}
    ordered = [i for i in free if names[i] in map(plain, stage_order)]
    if ordered:
        return ordered
    numeric = [i for i in free if _holds_times(table, i)]
    known = [i for i in numeric if _KNOWN_STAGE.fullmatch(names[i])]
    possible = [i for i in numeric if i in known or not _KNOWN_CONDITION.search(names[i])]
    if known:
        return [i for i in possible if i in known or _fits_among(table, i, known)]
    with_unit = [i for i in possible if split_unit(table.header[i])[1]]
    if holds_onsets or "time_unit" in table:
        return with_unit or possible
    if len(with_unit) > 1 and _rise(table, with_unit):
        return with_unit
    return possible if len(possible) >= _TELLING_COLUMNS and _rise(table, possible) else []


def _holds_times(table: Table, position: int) -> bool:
    """Most cells decide, so that a slip is reported and does not hide its column."""
    texts = [text for text in onset_texts(table, position) if text]
    return 2 * sum(map(looks_like_time, texts)) >= len(texts)


def _fits_among(table: Table, position: int, known: Sequence[int]) -> bool:
    before = [i for i in known if i < position]
    after = [i for i in known if i > position]
    return _rise(table, [*before[-1:], position, *after[:1]])


def _rise(table: Table, positions: Sequence[int]) -> bool:
    for earlier, later in pairwise(_numbers(table, position) for position in positions):
        steps = (later - earlier)[np.isfinite(later - earlier)]
        if len(steps) and (steps >= 0).mean() < _IN_ORDER_SHARE:
            return False
    return True


def _numbers(table: Table, position: int) -> Array:
    texts = [text if looks_like_time(text) else "" for text in onset_texts(table, position)]
    return parse_times(texts, str(table.path), unit=1, decimal_comma=True).hours
