"""Whole recordings at full size and source depth, before resizing and intensity scaling."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from morphogen.data import decoding
from morphogen.data.building import in_parallel
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.timelapse import Array, Dataset, TimeLapse


@dataclass(frozen=True, eq=False)
class Recording:
    """One sequence, whose frames are decoded when they are asked for. Threads may share it."""

    name: str
    times: Array
    timed: bool
    stages: Sequence[str]
    group: str
    grades: dict[str, str]
    conditions: dict[str, str]
    split: str
    files: Sequence[str]
    micrometres: float | None
    fluorescence: bool
    _decode: Callable[[int], Array] = field(repr=False)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self.frame(0).shape

    @cached_property
    def dtype(self) -> np.dtype:
        return self.frame(0).dtype

    def frame(self, index: int) -> Array:
        return self._decode(index)

    def frames(self, indices: Iterable[int] | None = None) -> Iterator[Array | None]:
        return in_parallel(self.frame, range(len(self)) if indices is None else indices)


@dataclass(frozen=True, eq=False)
class Recordings:
    recordings: Sequence[Recording]
    timed: bool
    stage_names: Sequence[str]
    notes: Sequence[str]
    synthetic: bool

    def __len__(self) -> int:
        return len(self.recordings)

    def __iter__(self) -> Iterator[Recording]:
        return iter(self.recordings)

    def __getitem__(self, key: int | str) -> Recording:
        if isinstance(key, str):
            return {recording.name: recording for recording in self}[key]
        return self.recordings[key]


def open_recordings(data: Data, read: ReadOptions | None = None) -> Recordings:
    dataset = load(data, read=read)
    found = [_recording(dataset, sequence) for sequence in dataset]
    return Recordings(found, dataset.timed, dataset.stage_names, dataset.notes, dataset.synthetic)


def _recording(dataset: Dataset, s: TimeLapse) -> Recording:
    source, lock = dataset.source, threading.Lock()
    stack: list[Array] = []

    def whole(path: Path, is_stack: bool, options: ReadOptions) -> list[Array]:
        frames = next(decoding.open_file(path, is_stack, 10**6, options)).frames
        return [np.atleast_3d(np.array(frame)) for frame in frames]

    def decode(sequence: TimeLapse, index: int) -> Array:
        if not source or not source.path.exists():
            return np.asarray(sequence.frames[index])
        root = source.path if source.path.is_dir() else source.path.parent
        if len(set(sequence.files)) == len(sequence):
            return whole(root / sequence.files[index], False, source.options)[0]
        with lock:
            stack[:] = stack or whole(root / sequence.files[0], True, source.options)
        return stack[index]

    facts = (s.stages, s.group, s.grades, s.conditions, s.split, s.files)
    fluorescence = dataset.pixels.fluorescence
    return Recording(s.name, s.times, dataset.timed, *facts, None, fluorescence, partial(decode, s))
