"""The command that compares conditions."""

from pathlib import Path
from typing import Annotated

from typer import Option

import morphogen
from morphogen.cli.options import DataPath, reads_data
from morphogen.data.options import ReadOptions

EXAMPLE = "Example: morphogen tempo photos/ --by treatment --reference control --out tempo"


@reads_data
def tempo(
    data: DataPath,
    out: Annotated[Path, Option(help="A new folder.")],
    by: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column that names the conditions. [default: each specimen against the rest]",
        ),
    ] = None,
    reference: Annotated[
        str | None,
        Option(
            metavar="VALUE",
            help="The condition whose tempo is 1. [default: the control, or the largest]",
        ),
    ] = None,
    model: Annotated[
        Path | None, Option(exists=True, help="A stage model, to compare the stages' onsets too.")
    ] = None,
    read: ReadOptions | None = None,
) -> None:
    """Compare how fast conditions develop, and find abnormal specimens. Needs no labels."""
    morphogen.tempo(data, out, by=by, reference=reference, model=model, read=read)
