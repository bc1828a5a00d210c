"""What a notebook shows of one result. Everything costly is made only when it is asked for."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from functools import singledispatch
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from morphogen.data.timelapse import Array, evenly

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = Mapping[str, object]
Table = Callable[[], Iterable[Row]]
T = TypeVar("T")

STRIPS = 4
_FRAMES = 8
_SIDE = 96
_NAMES = 8


@dataclass(frozen=True)
class Strip:
    """Some frames of one sequence as a picture, with a caption for each."""

    name: str
    picture: str
    captions: Sequence[str]


@dataclass(frozen=True)
class Display:
    title: str
    lines: Sequence[str] = ()
    strips: Callable[[], Sequence[Strip]] = tuple
    plot: Callable[[], str] = str
    tables: Mapping[str, Table] = field(default_factory=dict)  # The first is the usual one.
    shows_table: bool = True


@singledispatch
def display(result: object) -> Display:
    raise TypeError(f"{type(result).__name__} has no display.")


def spread(items: Sequence[T], count: int = STRIPS) -> list[T]:
    return [items[index] for index in evenly(len(items), min(count, len(items)))]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES]) + (", …" if len(names) > _NAMES else "")


def with_extras(row: Row, *extras: Row) -> Row:
    """A user's column that has the name of one of ours keeps its values, under another name."""
    merged = dict(row)
    for extra in extras:
        for title, value in extra.items():
            merged[f"{title} (yours)" if title in merged else title] = value
    return merged


def flat(record: object, leaving: Sequence[str] = ()) -> dict[str, object]:
    """A record's fields as a row. An estimate `x` becomes x, x_low and x_high."""
    row: dict[str, object] = {}
    for name, value in vars(record).items():
        if name in leaving:
            continue
        parts = flat(value) if is_dataclass(value) else {"value": value}
        row |= {name if part == "value" else f"{name}_{part}": v for part, v in parts.items()}
    return row


def strip_of(name: str, frames: Array, times: Array, stages: Sequence[str] = ()) -> Strip:
    """Frames that are not bytes are shown on one scale, from their lowest value to the highest."""
    import cv2

    from morphogen.report.pages import strip

    picked = spread(range(len(frames)), _FRAMES)
    values = np.stack([np.atleast_3d(frames[index])[..., :3] for index in picked])
    if values.dtype != np.uint8:
        values = np.nan_to_num(values.astype(np.float32))
        values = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
    size = (_SIDE, max(1, round(_SIDE * values.shape[1] / values.shape[2])))
    small = [np.atleast_3d(cv2.resize(one, size, interpolation=cv2.INTER_AREA)) for one in values]
    captions = [f"{times[i]:.4g}" + (f"\n{stages[i]}" if len(stages) else "") for i in picked]
    return Strip(name, strip(np.stack(small)), captions)


def plot_of(draw: Callable[[], "Figure"]) -> str:
    from matplotlib import rc_context

    from morphogen.report.saving import STYLE, figure_bytes

    with rc_context(STYLE):
        svg = figure_bytes(draw(), "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
