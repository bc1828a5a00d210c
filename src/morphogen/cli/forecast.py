"""The command that continues real sequences."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import morphogen
from morphogen.cli.options import DataPath, Device, listed, reads_data
from morphogen.data.options import ReadOptions

EXAMPLE = "Example: morphogen forecast run today/ --out futures"


@reads_data
def forecast(
    run: Annotated[Path, Argument(exists=True, help="A run of the default recipe.")],
    data: DataPath,
    out: Annotated[Path, Option(help="A new folder.")],
    hours: Annotated[
        str | None,
        Option(help="Times to make, gaps too: 48,72,120. [default: up to the usual end]"),
    ] = None,
    samples: Annotated[int, Option(min=1, help="Futures for each sequence.")] = 8,
    check: Annotated[
        bool, Option("--check", help="Hide the ends of unseen sequences, and score the forecasts.")
    ] = False,
    format: Literal["png", "tiff", "mp4", "gif", "npz"] = "png",
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Continue each real sequence of DATA, or fill its gaps."""
    morphogen.forecast(
        run,
        data,
        out,
        hours=listed(hours, "--hours", float),
        samples=samples,
        check=check,
        format=format,
        seed=seed,
        device=device,
        read=read,
    )
