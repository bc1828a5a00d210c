"""The commands that prepare, train, generate and evaluate."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

import morphogen
from morphogen.cli import forecast, label, labelling, tempo
from morphogen.cli.crop import crop
from morphogen.cli.options import (
    DataPath,
    Device,
    Minutes,
    Seed,
    Spans,
    Steps,
    Symmetry,
    listed,
    reads_data,
)
from morphogen.data.options import ReadOptions

app = Typer(
    help="Generate, stage and grade time-lapses of biological development.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.command(epilog="Example: morphogen demo")
def demo(
    out: Annotated[Path | None, Option(help="[default: morphogen-demo]")] = None,
    minutes: Annotated[float, Option(min=0.01, help="The training budget.")] = 3,
    device: Device = "auto",
) -> None:
    """Train, generate and evaluate on simulated embryos, in about 4 minutes."""
    morphogen.demo(out, minutes=minutes, device=device)


@app.command(epilog="Example: morphogen prepare photos/ --out prepared")
@reads_data
def prepare(
    data: DataPath,
    out: Annotated[Path, Option(help="A new folder.")],
    size: Annotated[int, Option(min=16, max=1024, help="Side of the frames, in pixels.")] = 64,
    read: ReadOptions | None = None,
) -> None:
    """Decode DATA once, and show how it was read."""
    morphogen.prepare(data, out, size=size, read=read)


app.command(epilog="Example: morphogen crop fields/ --out specimens")(crop)


@app.command(epilog="Example: morphogen train photos/ --out run")
@reads_data
def train(
    data: DataPath,
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    recipe: Annotated[
        Literal["fast", "tdgan", "tganv2", "mevgan"] | None, Option(help="[default: fast]")
    ] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    size: Annotated[
        Literal[64, 128, 256] | None, Option(help="Side in pixels. [default: 64]")
    ] = None,
    stages: Spans = None,
    symmetry: Annotated[
        Literal["none", "mirror", "all"] | None,
        Option(help="Turns and mirrors that leave a specimen plausible. [default: none]"),
    ] = None,
    td_weight: Annotated[float | None, Option(min=0, help="Of the temporal discriminator.")] = None,
    seed: Seed = None,
    device: Device = "auto",
    batch: Annotated[int | None, Option(help="Clips in a step, for each process.")] = None,
    frames: Annotated[int | None, Option(help="Clip length of the published recipes.")] = None,
    td_form: Annotated[
        Literal["sum", "stages", "product"] | None,
        Option(help="Our temporal loss, its stage terms alone, or the published TDS."),
    ] = None,
    clips: Annotated[
        Literal["whole", "short"] | None,
        Option(help="mevgan: whole developments, or consecutive frames."),
    ] = None,
    widths: Annotated[
        Literal["narrow", "wide"] | None, Option(help="For mevgan, wide is as published.")
    ] = None,
    progan: Annotated[
        Path | None, Option(exists=True, help="mevgan: reuse this run's ProGAN.")
    ] = None,
    read: ReadOptions | None = None,
) -> None:
    """Train a generator on DATA, for 10 minutes unless told otherwise."""
    morphogen.train(**locals())


@app.command(epilog="Example: morphogen generate run --out new --count 128")
def generate(
    run: Annotated[Path, Argument(exists=True, help="A trained run.")],
    out: Annotated[Path, Option(help="A new folder.")],
    count: Annotated[int, Option(min=1, help="Sequences to make.")] = 32,
    frames: Annotated[
        int | None, Option(min=1, help="[default: the data's median, at most 20]")
    ] = None,
    format: Literal["png", "tiff", "mp4", "gif", "npz"] = "png",
    seed: Annotated[int, Option(min=0)] = 0,
    timeline: Annotated[str | None, Option(help="A stage for each frame: 1,1,2,4.")] = None,
    hours: Annotated[str | None, Option(help="A time for each frame: 48,72,120.")] = None,
    grade: Annotated[str | None, Option(help="A grade: B, or TE=A among several.")] = None,
    pace: Annotated[float, Option(help="0.5 develops half as fast, 2 twice.")] = 1.0,
    arrest: Annotated[str | None, Option(help="The stage at which development stops.")] = None,
    balance: Annotated[bool, Option("--balance", help="Favour rare grades and stages.")] = False,
    keep_copies: Annotated[
        bool, Option("--keep-copies", help="Do not replace near-copies of training data.")
    ] = False,
    device: Device = "auto",
) -> None:
    """Generate new time-lapses from a run."""
    given: dict[str, Any] = dict(locals(), timeline=listed(timeline, "--timeline", str))
    given["hours"] = listed(hours, "--hours", float)
    morphogen.generate(**given)


app.command(epilog=forecast.EXAMPLE)(forecast.forecast)


@app.command(epilog="Example: morphogen evaluate run --real photos/ --out report")
@reads_data
def evaluate(
    generated: Annotated[
        list[Path], Argument(metavar="RUN_OR_DATA...", exists=True, help="Several are compared.")
    ],
    real: Annotated[Path, Option(exists=True, help="Real DATA. The reading options apply to it.")],
    out: Annotated[Path, Option(help="A new folder for report.html and metrics.json.")],
    count: Annotated[int, Option(min=1, help="Sequences to draw from a run.")] = 128,
    frames: Annotated[int | None, Option(help="Frames judged in each. [default: up to 10]")] = None,
    size: Annotated[int | None, Option(help="[default: the generated size, or 64]")] = None,
    stages: Spans = None,
    also: Annotated[str | None, Option(help="Any of fid,fvd,inception-v3.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Judge generated time-lapses against real ones, and write a report."""
    given: dict[str, Any] = dict(locals(), also=listed(also, "--also", str.lower))
    morphogen.evaluate(**given)


@app.command(epilog="Example: morphogen compare photos/ --out tables --steps 1000")
@reads_data
def compare(
    data: DataPath,
    out: Annotated[Path, Option(help="A folder for the runs and the report.")],
    recipes: str = "tganv2,tdgan",
    sizes: str = "64,128",
    stages: Annotated[str, Option(help="Counts of time spans, or labels.")] = "5,20",
    minutes: Minutes = None,
    steps: Steps = None,
    symmetry: Symmetry = "none",
    also: Annotated[str | None, Option(help="Any of fid,fvd,inception-v3.")] = None,
    count: Annotated[int, Option(min=1, help="Sequences to judge from each run.")] = 128,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Rerun TD-GAN's tables on DATA. The budget is for each run."""
    given: dict[str, Any] = dict(locals(), sizes=listed(sizes, "--sizes", int))
    for name in ("recipes", "stages", "also"):
        given[name] = listed(given[name], f"--{name}", str.lower)
    morphogen.compare(**given)


@app.command(epilog="Example: morphogen benefit photos/ --out test")
@reads_data
def benefit(
    data: DataPath,
    out: Annotated[Path, Option(help="A folder for the generator and benefit.json.")],
    minutes: Minutes = None,
    steps: Steps = None,
    classifier_steps: Annotated[int, Option(min=1, help="At most, for each stage model.")] = 500,
    seeds: Annotated[int, Option(min=1, help="Repeats of the three stage models.")] = 3,
    groups: Annotated[int | None, Option(min=1, help="Train on only this many groups.")] = None,
    count: Annotated[int, Option(min=1, help="Synthetic sequences.")] = 500,
    size: Literal[64, 128] = 64,
    symmetry: Symmetry = "none",
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Test whether synthetic data helps a stage model on DATA."""
    morphogen.benefit(**locals())


app.add_typer(labelling.stage, name="stage")
app.add_typer(labelling.grade, name="grade")
app.command(epilog=tempo.EXAMPLE)(tempo.tempo)
app.command(epilog=label.LABEL_EXAMPLE)(label.label)
app.command(epilog=label.BLIND_EXAMPLE)(label.blind)
