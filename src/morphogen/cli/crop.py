"""The command that cuts specimens out of their fields."""

from pathlib import Path
from typing import Annotated

from typer import Option

from morphogen.cli.options import DataPath, reads_data
from morphogen.data.options import ReadOptions


@reads_data
def crop(
    data: DataPath,
    out: Annotated[Path, Option(help="A new folder, which will be DATA.")],
    diameter: Annotated[
        float | None,
        Option(metavar="PX", help="Of a full-grown specimen. [default: estimated]"),
    ] = None,
    boxes: Annotated[
        Path | None,
        Option(exists=True, help="Your own places: a table of boxes or points, or label masks."),
    ] = None,
    grid: Annotated[
        str | None,
        Option(metavar="ROWSxCOLUMNS", help="Name a plate's positions, and keep the empty ones."),
    ] = None,
    size: Annotated[
        int | None,
        Option(metavar="PX", help="The crops' side. [default: what holds the largest specimen]"),
    ] = None,
    read: ReadOptions | None = None,
) -> None:
    """Cut fields of view into one steady, centred sequence for each specimen."""
    from morphogen.commands.crop import crop as run

    run(data, out, diameter=diameter, boxes=boxes, grid=grid, size=size, read=read)
