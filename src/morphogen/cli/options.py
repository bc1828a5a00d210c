"""Options that several commands share."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Argument, Option

from morphogen.data.options import ReadOptions
from morphogen.errors import MorphogenError, require

T = TypeVar("T")

DataPath = Annotated[
    Path, Argument(metavar="DATA", exists=True, help="A folder of time-lapses, raw or prepared.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Seed = Annotated[int | None, Option(min=0, help="Seed of all randomness. [default: 0]")]
Minutes = Annotated[
    float | None, Option(min=0.01, help="Wall-clock budget. A larger one extends a finished run.")
]
Symmetry = Annotated[
    Literal["none", "mirror", "all"],
    Option(help="Turns and mirrors that keep a specimen plausible."),
]
Steps = Annotated[int | None, Option(min=1, help="A budget in steps instead.")]
Spans = Annotated[
    int | None,
    Option("--stages", min=2, help="Use K equal spans of time as stages. [default: labels, or 5]"),
]


def listed(text: str | None, option: str, kind: Callable[[str], T]) -> list[T]:
    """The values of an option such as --at 48,72,120."""
    try:
        return [kind(part.strip()) for part in text.split(",")] if text else []
    except ValueError as error:
        raise MorphogenError(f"{option} takes numbers with commas between, not {text}.") from error


def _read_options(
    pattern: Annotated[
        str | None,
        Option(help="Regular expression on names, with the groups sequence, time, channel, ..."),
    ] = None,
    table: Annotated[
        Path | None, Option(exists=True, help="Your own table of frames, sequences or onsets.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=NAME", help="The column for file, sequence, time, stage, group or grade."
        ),
    ] = None,
    axes: Annotated[str | None, Option(help="The axes of stacks, such as TZCYX.")] = None,
    plane: Annotated[str | None, Option(help="A focal plane, from 0, or max.")] = None,
    channel: Annotated[str | None, Option(help="Up to 3 channels, from 0, such as 0,2.")] = None,
    stage_order: Annotated[str | None, Option(help="Stage names, earliest first.")] = None,
    interval: Annotated[float | None, Option(help="Hours between frames.")] = None,
    split: Annotated[str | None, Option(help="Use only this split, such as train.")] = None,
    use_predicted: Annotated[
        bool, Option("--use-predicted", help="Take a table's predicted rows as labels too.")
    ] = False,
) -> ReadOptions:
    columns = defaultdict(list)
    for pair in column or []:
        role, _, name = pair.partition("=")
        require(name, f"--column takes ROLE=NAME, such as stage=Phase, not {pair}.")
        columns[role.strip().lower()].append(name)
    channels, order = listed(channel, "--channel", int), listed(stage_order, "--stage-order", str)
    return ReadOptions(
        pattern, table, dict(columns), axes, plane, channels, order, interval, split, use_predicted
    )


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading DATA, gathered into its `read` parameter."""
    reading = inspect.signature(_read_options).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "read"]

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        read = _read_options(**{name: values.pop(name) for name in reading})
        command(**values, read=read)

    parameters = [*own, *reading.values()]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options
