"""Contact sheets and animations to look at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from morphogen.data.timelapse import Array, as_rgb, evenly
from morphogen.storage import atomic_file

_GAP = 2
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


def save_animation(path: Path, clips: Sequence[Array], columns: int = 8) -> None:
    """Clips playing side by side. Shorter ones rest on their last frame."""
    rows = [clips[start : start + columns] for start in range(0, len(clips), columns)]
    longest = max(map(len, clips))
    first, *rest = (
        mosaic([[clip[min(moment, len(clip) - 1)] for clip in row] for row in rows])
        for moment in evenly(longest, min(100, longest))
    )
    first.save(path, save_all=True, append_images=rest, duration=1000 // FRAMES_PER_SECOND, loop=0)
