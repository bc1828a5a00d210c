"""The commands that put time-lapses before people: `label` and `blind`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import morphogen
from morphogen.cli.options import DataPath, Device, listed, reads_data
from morphogen.data.options import ReadOptions
from morphogen.errors import require

LABEL_EXAMPLE = "Example: morphogen label embryos/ --stages t2,t3,t4 --grades A,B,C"
BLIND_EXAMPLE = (
    "Example: morphogen blind run --real photos/ --out study, "
    "and later the same with --answers ann.csv ben.csv"
)


@reads_data
def label(
    data: DataPath,
    stages: Annotated[
        str | None, Option(help="Stage names, earliest first. [default: name them in the page]")
    ] = None,
    grades: Annotated[str | None, Option(help="Grade names, such as A,B,C.")] = None,
    out: Annotated[
        Path | None, Option(help="The table of labels. [default: onsets.csv in DATA]")
    ] = None,
    port: Annotated[int | None, Option(help="[default: 8642, or any that is free]")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Mark onsets and grades in the browser, by correcting a model's proposals."""
    morphogen.label(
        data,
        out,
        stages=listed(stages, "--stages", str),
        grades=listed(grades, "--grades", str),
        port=port,
        browser=not no_browser,
        device=device,
        read=read,
    )


@reads_data
def blind(
    out: Annotated[Path, Option(help="A new folder or, with --answers, the test's folder.")],
    paths: Annotated[
        list[Path] | None, Argument(metavar="RUN", exists=True, help="A trained run.")
    ] = None,
    real: Annotated[
        Path | None, Option(metavar="DATA", exists=True, help="The real time-lapses.")
    ] = None,
    answers: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", exists=True, help="Score the files that raters downloaded."),
    ] = None,
    count: Annotated[int, Option(help="Sequences of each kind.")] = 20,
    frames: Annotated[int | None, Option(help="Frames of each. [default: the run's]")] = None,
    seed: Annotated[
        int | None, Option(help="Makes the test, and its key, repeatable. [default: random]")
    ] = None,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Test whether people can tell generated time-lapses from real ones."""
    # An option takes one value, so the files after the first arrive here as arguments.
    files = [path for path in paths or [] if answers and path.is_file()]
    runs = [path for path in paths or [] if path not in files]
    require(len(runs) < 2, "Give one RUN. Files of answers go after --answers.")
    morphogen.blind(
        runs[0] if runs else None,
        real,
        out,
        answers=[*(answers or []), *files],
        count=count,
        frames=frames,
        seed=seed,
        device=device,
        read=read,
    )
