"""The data model: a dataset is a list of time-lapses over one array of frames."""

import hashlib
import mmap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphogen.data.options import ReadOptions
from morphogen.errors import require
from morphogen.notebook import Displayed, named

Array = NDArray[Any]
UNLABELLED = -1


@dataclass(frozen=True)
class Pixels:
    """What the 8-bit frames mean in the source's terms. It travels with every model."""

    channels: int
    dtype: str = "uint8"
    low: Sequence[float] = (0.0,)
    high: Sequence[float] = (255.0,)
    fluorescence: bool = False
    micrometres: float | None = None

    def to_bytes(self, values: Array) -> Array:
        low, high = np.array([self.low, self.high], np.float32)
        unit = (values - low) / (high - low)
        return np.asarray((unit.clip(0, 1) * 255).round(), np.uint8)

    def to_source(self, unit: Array) -> Array:
        """Values in 0..1, in the source's intensity scale and type."""
        low, high = np.array([self.low, self.high], np.float32)
        values = unit * (high - low) + low
        whole = np.issubdtype(self.dtype, np.integer)
        return np.asarray(values.round() if whole else values, self.dtype)


@dataclass(frozen=True)
class Source:
    """The raw files that a dataset was read from, and how."""

    path: Path
    options: ReadOptions


@dataclass(frozen=True, eq=False, repr=False)
class TimeLapse(Displayed):
    """One specimen over time. Frames are (T, H, W, C); a stage of "" means unlabelled."""

    name: str
    frames: Array
    times: Array
    stages: Sequence[str] = ()
    group: str = ""
    grades: dict[str, str] = field(default_factory=dict)
    files: Sequence[str] = ()
    split: str = ""
    conditions: dict[str, str] = field(default_factory=dict)  # Treatment, plate and the like.
    excluded: bool = False  # By a table. Such sequences are loaded only on request.
    frame_numbers: Sequence[float] = ()  # Where the times are hours: what they would be without.
    # Further columns for frames.csv when it is written, with a value for each frame.
    frame_columns: dict[str, Sequence[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.times)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Displayed):
    """Time-lapses whose frames lie in one, usually memory-mapped, uint8 array."""

    sequences: Sequence[TimeLapse]
    store: Array
    starts: Array
    pixels: Pixels
    stage_names: Sequence[str] = ()
    timed: bool = False
    content_digest: str = ""
    notes: Sequence[str] = ()
    unreadable: Sequence[Sequence[str]] = ()
    origin: dict[str, Any] | None = None
    folder: Path | None = None
    source: Source | None = None

    def __len__(self) -> int:
        return len(self.sequences)

    def __iter__(self) -> Iterator[TimeLapse]:
        return iter(self.sequences)

    def __getitem__(self, key: int | str) -> TimeLapse:
        return named(self.sequences, key) if isinstance(key, str) else self.sequences[key]

    @property
    def size(self) -> int:
        return int(self.store.shape[1])

    @property
    def synthetic(self) -> bool:
        return self.origin is not None

    @property
    def time_column(self) -> str:
        return "hours" if self.timed else "step"

    @property
    def time_unit(self) -> str:
        """What a table's column time_unit says for these times."""
        return "hours" if self.timed else "frames"

    @property
    def grade_columns(self) -> list[str]:
        return list(dict.fromkeys(column for sequence in self for column in sequence.grades))

    @property
    def condition_columns(self) -> list[str]:
        return list(dict.fromkeys(column for sequence in self for column in sequence.conditions))

    @cached_property
    def lengths(self) -> Array:
        return np.array([len(sequence) for sequence in self], int)

    @cached_property
    def groups(self) -> Array:
        """A number for each sequence's group. A sequence without one is a group by itself."""
        numbers: dict[tuple[str, int], int] = {}
        keys = ((s.group, 0 if s.group else index) for index, s in enumerate(self))
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)

    @cached_property
    def labels(self) -> list[Array]:
        """Each sequence's stages, as positions in `stage_names`."""
        position = {name: index for index, name in enumerate(self.stage_names)}
        return [
            np.array([position.get(stage, UNLABELLED) for stage in s.stages or [""] * len(s)])
            for s in self
        ]

    @cached_property
    def rows(self) -> Array:
        """The row in `store` of every frame, sequence after sequence."""
        return np.concatenate(
            [start + np.arange(n) for start, n in zip(self.starts, self.lengths, strict=True)]
        )

    def spread_rows(self, index: int, count: int) -> Array:
        """The rows in `store` of `count` evenly spaced frames of one sequence."""
        return self.starts[index] + evenly(len(self[index]), count)

    def take(self, rows: Array) -> Array:
        """Copy frames out of the store."""
        frames = np.array(self.store[rows], copy=None if np.ndim(rows) else True)
        release(self.store)
        return frames

    def array(self) -> Array:
        """All frames as uint8 (N, T, H, W, C).

        Raises:
            MorphogenError: The sequences differ in length.
        """
        require(
            self.lengths.min() == self.lengths.max(),
            f"The sequences have {self.lengths.min()} to {self.lengths.max()} frames, so they "
            "form no single array. Take each one's frames instead: [s.frames for s in dataset].",
        )
        return np.stack([sequence.frames for sequence in self])

    def subset(self, indices: Iterable[int]) -> "Dataset":
        chosen = list(indices)
        return replace(self, sequences=[self[i] for i in chosen], starts=self.starts[chosen])

    def digests(self) -> dict[str, str]:
        """Hashes of the parts of the data, so that a change can be named."""
        parts: dict[str, object] = {
            "frames": (self.content_digest, self.starts.tolist(), self.lengths.tolist()),
            "times": [s.times.tolist() for s in self],
            "stages": (list(self.stage_names), [labels.tolist() for labels in self.labels]),
            "grades": [s.grades for s in self],
            "groups": self.groups.tolist(),
        }
        return {name: digest(part) for name, part in parts.items()}


def release(store: Array) -> None:
    """Give back the pages of a mapped array, so that memory stays flat however much is visited.

    The map stays, so the frames outlive their file, even if that is deleted or replaced.
    """
    owner: object = store
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:24]


def evenly(length: int, count: int) -> Array:
    """`count` evenly spaced positions among `length`, from the first to the last."""
    return np.linspace(0, length - 1, count).round().astype(int)


def as_rgb(frames: Array) -> Array:
    """Three channels to look at: grey is repeated, and two channels become red and green."""
    if frames.shape[-1] == 2:
        return np.concatenate([frames, np.zeros_like(frames[..., :1])], -1)
    return frames.repeat(3, -1) if frames.shape[-1] == 1 else frames
