import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from morphogen.cropping.grid import Grid
from morphogen.cropping.output import Cropped, write_crops
from morphogen.cropping.planning import Planned, Request, plan_fields
from morphogen.data.loading import Data
from morphogen.data.options import ReadOptions
from morphogen.data.recordings import open_recordings
from morphogen.data.summary import shortened
from morphogen.errors import require, require_range
from morphogen.progress import progress
from morphogen.storage import PathLike, output_folder

log = logging.getLogger(__name__)


def crop(
    data: Data,
    out: PathLike,
    *,
    diameter: float | None = None,
    boxes: PathLike | None = None,
    grid: str | None = None,
    size: int | None = None,
    read: ReadOptions | None = None,
) -> Cropped:
    """Cut fields of view into one steady, centred sequence for each specimen.

    Args:
        data: The fields: a folder, a stack, arrays (T, H, W, C) or time-lapses.
        out: A new folder. It will be DATA, at the source's depth, channels and times.
        diameter: A full-grown specimen's, in pixels. By default it is estimated.
        boxes: Your own places instead: a table of boxes or points, or label masks.
        grid: A plate's rows and columns, such as "16x24". Its empty positions are kept.
        size: The crops' side in pixels. Specimens that it would cut off are scaled down.
        read: How to read `data`, where the files do not say.

    Returns:
        The sequences, their places, and what happened to them.

    Raises:
        MorphogenError: An option or `boxes` is wrong, `out` is taken, or no specimen is found.
    """
    require_range("--diameter", diameter, 6, 10_000)
    require_range("--size", size, 8, 10_000)
    require(not (boxes and grid), "--boxes and --grid both say where specimens are. Give one.")
    require(not boxes or Path(boxes).exists(), f"{boxes} does not exist.")
    request = Request(
        diameter=diameter,
        boxes=Path(boxes) if boxes else None,
        grid=None if grid is None else Grid.parse(grid),
        size=size,
    )
    if isinstance(data, str | Path):
        require(
            not Path(out).resolve().is_relative_to(Path(data).resolve()),
            f"{out} lies inside {data}, which is never written to. Choose another --out.",
        )

    with output_folder(out) as folder, TemporaryDirectory(dir=folder) as scratch:
        fields = open_recordings(data, read)
        with progress("Finding specimens", len(fields)) as advance:
            planned = plan_fields(list(fields), request, Path(scratch), advance)
        frames = sum(len(plan.recording) for plan in planned.fields if plan.specimens)
        with progress("Cutting", frames) as advance:
            cropped = write_crops(folder, Path(out), planned, fields, advance)
    _announce(cropped, planned)
    return cropped


def _announce(cropped: Cropped, planned: Planned) -> None:
    window = planned.window
    found = f"; specimens of about {planned.diameter:.0f} px" if planned.diameter else ""
    scaled = f", scaled to {window.side} px" if window.side != window.width else ""
    counts = f"Sequences: {len(cropped.crops):,}; fields: {len(planned.fields):,}"
    log.info("%s%s; windows of %d px%s", counts, found, window.width, scaled)
    for note in cropped.notes:
        log.warning("%s", shortened(note))
    first = cropped.overviews[0]
    log.info("Check the boxes in %s", first if len(cropped.overviews) == 1 else first.parent)
