"""The commands that stage and grade real specimens."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

import morphogen
from morphogen.cli.options import DataPath, Device, Symmetry, listed, reads_data
from morphogen.data.options import ReadOptions

stage = Typer(help="Label the stage of every frame, from your own labelled examples.")
grade = Typer(help="Grade whole sequences, from your own graded examples.")

Model = Annotated[Path, Argument(exists=True, help="A trained model.")]
NewModel = Annotated[Path, Option(help="The model's folder.")]
Table = Annotated[Path, Option(help="A new CSV file. Its companions go beside it.")]
Extra = Annotated[Path | None, Option(exists=True, help="More DATA, only ever trained on.")]


@stage.command("train", epilog="Example: morphogen stage train photos/ --out stager")
@reads_data
def train_stages(
    data: DataPath,
    out: NewModel,
    extra: Extra = None,
    from_: Annotated[
        Path | None, Option("--from", exists=True, help="A stage model to fine-tune.")
    ] = None,
    minutes: Annotated[
        float | None, Option(min=0.01, help="Limits the optional work. [default: 10]")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Limits the varied batches instead.")] = None,
    size: Annotated[int | None, Option(min=32, max=128, help="In pixels. [default: 96]")] = None,
    symmetry: Symmetry = "mirror",
    fold: Annotated[
        int | None,
        Option(min=0, max=4, help="Hold this fifth of the groups out. [default: cross-validate]"),
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Train a stage model, and score it on groups that it never saw."""
    morphogen.stage.train(**locals())


@stage.command("predict", epilog="Example: morphogen stage predict stager new/ --out stages.csv")
@reads_data
def predict_stages(
    model: Model,
    data: DataPath,
    out: Table,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Write each frame's stage, each stage's onset with its bounds, and a timeline plot."""
    morphogen.stage.predict(**locals())


@grade.command("train", epilog="Example: morphogen grade train photos/ --at 48,72,120 --out grader")
@reads_data
def train_grades(
    data: DataPath,
    out: NewModel,
    at: Annotated[
        str | None, Option(help="Hours to look at. [default: the whole sequence]")
    ] = None,
    recipe: Literal["fast", "cnn-lstm"] = "fast",
    extra: Extra = None,
    grade_order: Annotated[
        str | None, Option(help="Grades, best first. [default: A, or the lowest number]")
    ] = None,
    size: Annotated[int | None, Option(min=32, help="[default: 128; for cnn-lstm 200]")] = None,
    backbone: Annotated[str | None, Option(help="cnn-lstm: a timm model. [default: vgg16]")] = None,
    cell: Literal["lstm", "gru"] | None = None,
    loss: Literal["cross-entropy", "mse", "poisson", "hinge"] | None = None,
    optimizer: Literal["adam", "sgd", "adagrad", "adadelta"] | None = None,
    epochs: Annotated[int | None, Option(min=1, help="cnn-lstm. [default: 15]")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Train a grader, and cross-validate it by group."""
    given: dict[str, Any] = dict(locals(), at=listed(at, "--at", float))
    given["grade_order"] = listed(grade_order, "--grade-order", str)
    morphogen.grade.train(**given)


@grade.command("predict", epilog="Example: morphogen grade predict grader new/ --out grades.csv")
@reads_data
def predict_grades(
    model: Model,
    data: DataPath,
    out: Table,
    device: Device = "auto",
    read: ReadOptions | None = None,
) -> None:
    """Write each sequence's grade, probabilities and rank, and a page with its frames."""
    morphogen.grade.predict(**locals())
