"""How to read DATA, where the files alone do not say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from morphogen.errors import MorphogenError, require, require_range
from morphogen.storage import PathLike

MAX_PIXELS = 80_000_000
MAX_FRAMES = 2_000_000
MAX_SEQUENCE_FRAMES = 50_000
MAX_STAGES = 100
MAX_CHANNELS = 3
MAX_TABLE_BYTES = 500_000_000
MIN_SIZE = 16
DEFAULT_SIZE = 64
MAX_SIZE = 1024


@dataclass(frozen=True)
class ReadOptions:
    """The options that every command shares. docs/data.md explains each."""

    pattern: str | None = None
    table: PathLike | None = None
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    axes: str | None = None
    plane: int | str | None = None
    channel: Sequence[int] = ()
    stage_order: Sequence[str] = ()
    interval: float | None = None
    split: str | None = None
    use_predicted: bool = False

    def __post_init__(self) -> None:
        require_range("--interval", self.interval, 1e-6, 1e6)
        plane = str(self.plane)
        require(
            plane in ("None", "max") or plane.removeprefix("-").isdecimal(),
            f"--plane must be a number or max, not {plane}.",
        )
        require(
            len(self.channel) <= MAX_CHANNELS, f"--channel takes at most {MAX_CHANNELS} channels."
        )


def require_frame_size(name: object, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise MorphogenError(
            f"{name} has frames of {width} x {height} pixels; the limit is {MAX_PIXELS:,}. "
            "Crop or bin them."
        )


def require_length(name: object, frames: int) -> None:
    require(
        frames <= MAX_SEQUENCE_FRAMES,
        f"{name} has {frames:,} frames; the limit for a sequence is {MAX_SEQUENCE_FRAMES:,}.",
    )
