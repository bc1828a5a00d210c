"""`montage`: a figure for a paper."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from morphogen.data.loading import Data
from morphogen.data.options import ReadOptions
from morphogen.data.recordings import Recording, Recordings, open_recordings
from morphogen.data.summary import shortened
from morphogen.data.timelapse import TimeLapse, evenly
from morphogen.errors import MorphogenError, require, require_choice, require_range
from morphogen.notebook import named
from morphogen.report.montage import Montage, draw_montage
from morphogen.report.montage_rows import montage_rows
from morphogen.report.saving import FORMATS, figure_bytes, new_file
from morphogen.storage import PathLike

MOST_ROWS = 50
MOST_COLUMNS = 40
log = logging.getLogger(__name__)


def montage(
    data: Data | TimeLapse,
    out: PathLike | None = None,
    *,
    sequences: int | str | Sequence[str | int] = 6,
    frames: int = 8,
    times: Sequence[float] = (),
    micrometres: float | None = None,
    width: float = 180,
    dpi: int = 300,
    read: ReadOptions | None = None,
) -> Montage:
    """Draw sequences in rows, with their names, times, stages and a scale bar.

    Args:
        data: Any DATA, or one time-lapse. Only the frames shown are read, at the source's size.
        out: A new file that ends in .png, .svg or .pdf. Text stays text in the last two.
        sequences: Names or positions, or how many to take, evenly spread.
        frames: How many to show of each, evenly spread.
        times: Show the frames nearest to these instead, in hours if the data has them.
        micrometres: The width of a source pixel, if the files lack it. Without either, the scale
            bar is in pixels.
        width: Of the figure, in millimetres. The default is a journal's page.
        dpi: Pixels to the inch, for the pictures.
        read: How to read the files.

    Returns:
        The Matplotlib figure.

    Raises:
        MorphogenError: A sequence is unknown, no frame is at `times`, or `out` exists.
    """
    require_range("frames", len(times) or frames, 1, MOST_COLUMNS)
    require_range("micrometres", micrometres, 1e-4, 1e6)
    require_range("width", width, 30, 1000)
    require_range("dpi", dpi, 50, 1200)
    format = Path(out).suffix.lower().removeprefix(".") if out else "png"
    require_choice("The ending of out", format, FORMATS)
    with new_file(Path(out)) if out else nullcontext() as path:
        recordings = open_recordings([data] if isinstance(data, TimeLapse) else data, read)
        for note in recordings.notes:
            log.warning("%s", shortened(note))
        rows = montage_rows(_chosen(recordings, sequences), frames, times, micrometres)
        note = "Synthetic sequences" if recordings.synthetic else ""
        figure = draw_montage(rows, width / 25.4, note)
        if path:
            path.write_bytes(figure_bytes(figure, format, dpi))
    if out:
        log.info("Look at %s", out)
    return figure


def _chosen(recordings: Recordings, wanted: int | str | Sequence[str | int]) -> list[Recording]:
    total = len(recordings)
    if isinstance(wanted, int):
        wanted = evenly(total, min(max(wanted, 0), total)).tolist()
    keys = [wanted] if isinstance(wanted, str) else list(wanted)
    require_range("The number of sequences", len(keys), 1, MOST_ROWS)
    for key in keys:
        is_known = isinstance(key, str) or -total <= key < total
        require(is_known, f"There is no sequence {key}: the data has {total}, counted from 0.")
    try:
        return [named(recordings, key) if isinstance(key, str) else recordings[key] for key in keys]
    except KeyError as error:
        raise MorphogenError(error.args[0]) from error
