"""Contact sheets and animations to look at."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphogen.data.timelapse import Array, TimeLapse, as_rgb, evenly
from morphogen.storage import atomic_file

_GAP = 2
_MOST_ROWS = 12
_MOST_COLUMNS = 12
_LEAST_TILE = 64  # Wide enough for a time and a stage under it.
_MOST_TILE = 192
_LINE = 14
_FONT_SIZE = 11
FRAMES_PER_SECOND = 5


def mosaic(rows: Sequence[Sequence[Array]]) -> Image.Image:
    """Rows of uint8 (H, W, C) frames on white."""
    side = rows[0][0].shape[0] + _GAP
    sheet = np.full((len(rows) * side, max(map(len, rows)) * side, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, frame in enumerate(row):
            sheet[y * side : (y + 1) * side - _GAP, x * side : (x + 1) * side - _GAP] = as_rgb(
                frame
            )
    return Image.fromarray(sheet[:-_GAP, :-_GAP])


def save_contact_sheet(
    path: Path, clips: Sequence[Array], rows: int = 12, columns: int = 12
) -> None:
    """A row for each of a spread of clips, with time running to the right."""
    chosen = [clips[i] for i in evenly(len(clips), min(rows, len(clips)))]
    with atomic_file(path) as partial:
        mosaic([list(c[evenly(len(c), min(columns, len(c)))]) for c in chosen]).save(partial)


def save_labelled_sheet(path: Path, sequences: Sequence[TimeLapse], timed: bool) -> None:
    """Like `save_contact_sheet`, with each row's name, and each frame's time and stage."""
    chosen = [sequences[i] for i in evenly(len(sequences), min(_MOST_ROWS, len(sequences)))]
    tile = min(max(chosen[0].frames.shape[1], _LEAST_TILE), _MOST_TILE)
    has_stages = any(any(sequence.stages) for sequence in chosen)
    row_height = tile + _LINE * (2 + has_stages) + 3 * _GAP
    columns = max(3, min(_MOST_COLUMNS, max(map(len, chosen))))
    sheet = Image.new("RGB", (columns * (tile + _GAP) - _GAP, len(chosen) * row_height), "white")
    font = _font()

    @cache  # Most times and stages come up in every row, and setting text is slow.
    def lettering(text: str, width: int) -> Image.Image:
        text = " ".join(text[: width // 2].split())
        while len(text) > 1 and font.getlength(text) > width:
            text = text[:-2] + "…"
        mask = Image.new("L", (width, _LINE))
        ImageDraw.Draw(mask).text((0, 0), text, 255, font)
        return mask

    def write(text: str, left: int, top: int, width: int, colour: str) -> None:
        sheet.paste(colour, (left, top), lettering(text, width))

    for row, sequence in enumerate(chosen):
        top = row * row_height + _GAP
        write(sequence.name, 0, top, sheet.width, "black")
        shown = evenly(len(sequence), min(columns, len(sequence)))
        for column, frame in enumerate(shown):
            left = column * (tile + _GAP)
            picture = Image.fromarray(as_rgb(sequence.frames[frame]))
            sheet.paste(
                picture.resize((tile, tile), Image.Resampling.BILINEAR), (left, top + _LINE)
            )
            time = sequence.times[frame]
            below = top + _LINE + tile
            write(f"{time:.4g} h" if timed else f"frame {time:.10g}", left, below, tile, "dimgrey")
            if sequence.stages:
                write(sequence.stages[frame], left, below + _LINE, tile, "black")
    sheet.save(path, compress_level=1)


def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own lacks most letters with accents."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib
    assert matplotlib.origin
    file = Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(file, _FONT_SIZE, layout_engine=ImageFont.Layout.BASIC)


def save_animation(path: Path, clips: Sequence[Array], columns: int = 8) -> None:
    """Clips playing side by side. Shorter ones rest on their last frame."""
    rows = [clips[start : start + columns] for start in range(0, len(clips), columns)]
    longest = max(map(len, clips))
    first, *rest = (
        mosaic([[clip[min(moment, len(clip) - 1)] for clip in row] for row in rows])
        for moment in evenly(longest, min(100, longest))
    )
    first.save(path, save_all=True, append_images=rest, duration=1000 // FRAMES_PER_SECOND, loop=0)
