"""Whole recordings at full size and source depth, before resizing and intensity scaling."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from morphogen.data.formats.files import damage
from morphogen.data.formats.reader import Picture, Reader
from morphogen.data.formats.suffixes import VIDEOS
from morphogen.data.in_memory import plan_in_memory
from morphogen.data.layouts.inspector import Findings
from morphogen.data.layouts.plan import Entry, Plan, listing_note
from morphogen.data.loading import Data, chosen_split, load
from morphogen.data.options import ReadOptions
from morphogen.data.parallel import in_parallel
from morphogen.data.raw import RawData
from morphogen.data.store.index import index_of
from morphogen.data.store.prepared import PreparedManifest
from morphogen.data.timelapse import Array, Dataset, TimeLapse
from morphogen.errors import MorphogenError, require
from morphogen.storage import kind_of


class DamagedFrameError(MorphogenError):
    """One frame cannot be decoded. The rest of its recording may be sound."""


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
    _decode: Callable[[int], Picture] = field(repr=False)

    def __len__(self) -> int:
        return len(self.times)

    def frame(self, index: int) -> Array:
        """One frame as (H, W, C). It may be read-only.

        Raises:
            DamagedFrameError: It cannot be decoded.
        """
        return self._decode(int(index)).values

    def frames(self, indices: Iterable[int] | None = None) -> Iterator[Array | None]:
        """All frames or these, decoded on all cores a few ahead, with None for a damaged one."""
        chosen = range(len(self)) if indices is None else indices
        is_one_video = self.files[0].lower().endswith(VIDEOS)  # Its frames depend on each other.
        return (map if is_one_video else in_parallel)(self._frame_or_none, chosen)

    def _frame_or_none(self, index: int) -> Array | None:
        try:
            return self.frame(index)
        except DamagedFrameError:
            return None

    @cached_property
    def _first(self) -> tuple[tuple[int, ...], np.dtype, bool, float | None]:
        """Of the first frame that can be read."""
        for index in range(len(self)):
            try:
                picture = self._decode(index)
            except DamagedFrameError:
                if index < len(self) - 1:
                    continue
                raise
            break
        return picture.values.shape, picture.values.dtype, picture.fluorescence, picture.micrometres

    @property
    def shape(self) -> tuple[int, ...]:
        return self._first[0]

    @property
    def dtype(self) -> np.dtype:
        return self._first[1]

    @property
    def fluorescence(self) -> bool:
        """Whether the channels are measurements, and not red, green and blue."""
        return self._first[2]

    @property
    def micrometres(self) -> float | None:
        """The width of a pixel."""
        return self._first[3]


@dataclass(frozen=True, eq=False)
class Recordings:
    """All of DATA's recordings, by position or by name."""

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
        return self._by_name[key] if isinstance(key, str) else self.recordings[key]

    @cached_property
    def _by_name(self) -> dict[str, Recording]:
        return {recording.name: recording for recording in self}


def open_recordings(data: Data, read: ReadOptions | None = None) -> Recordings:
    """DATA's recordings, none of which is decoded yet.

    Those of a Dataset or a prepared folder match its sequences frame by frame. Where its source is
    gone or has other frames now, they give its stored frames.

    Raises:
        MorphogenError: As for `load`.
    """
    options = read or ReadOptions()
    if not isinstance(data, str | os.PathLike | Dataset):
        return _of_plan(*plan_in_memory(data, options), options, is_synthetic=False)
    if isinstance(data, Dataset) or kind_of(Path(data)) == PreparedManifest.kind:
        return _of_dataset(load(data, read=options))
    raw = RawData(Path(data), options)
    reader = raw.reader()
    return _of_plan(raw.plan(reader, Findings()), reader, options, raw.generated is not None)


def _decode(reader: Reader, entries: Sequence[Entry], index: int) -> Picture:
    entry = entries[index]
    try:
        picture = reader.read(entry.moment)
    except Exception as error:
        raise DamagedFrameError(f"{entry.file} is {damage(error)}.") from error
    if picture.values.dtype == bool:
        picture.values = picture.values * np.uint8(255)
    return picture


def _of_plan(plan: Plan, reader: Reader, options: ReadOptions, is_synthetic: bool) -> Recordings:
    excluded = [sequence.name for sequence in plan.sequences if sequence.facts.exclude]
    plan.note("Sequences that a table excludes", excluded)
    plan.sequences = [sequence for sequence in plan.sequences if not sequence.facts.exclude]
    require(plan.sequences, "A table excludes every sequence of the data.")
    if options.split:
        chosen = chosen_split([one.facts.split for one in plan.sequences], options.split)
        plan.sequences = [plan.sequences[i] for i in chosen]
    index = index_of(plan, options.stage_order)
    recordings = [
        Recording(
            name=one.name,
            times=np.array(one.times),
            timed=index.timed,
            stages=one.stages,
            group=one.facts.group,
            grades=one.facts.grades,
            conditions=one.facts.conditions,
            split=one.facts.split,
            files=one.files,
            _decode=partial(_decode, reader, planned.entries),
        )
        for one, planned in zip(index.sequences, plan.sequences, strict=True)
    ]
    return Recordings(recordings, index.timed, index.stage_names, index.notes, is_synthetic)


def _of_dataset(dataset: Dataset) -> Recordings:
    decoders = _source_decoders(dataset)

    def stored(sequence: TimeLapse, index: int) -> Picture:
        pixels = dataset.pixels
        return Picture(sequence.frames[index], pixels.fluorescence, pixels.micrometres)

    recordings = [
        Recording(
            name=one.name,
            times=one.times,
            timed=dataset.timed,
            stages=one.stages or [""] * len(one),
            group=one.group,
            grades=one.grades,
            conditions=one.conditions,
            split=one.split,
            files=one.files or [one.name] * len(one),
            _decode=decoders.get(one.name) or partial(stored, one),
        )
        for one in dataset
    ]
    notes = list(dataset.notes)
    unmatched = [sequence.name for sequence in dataset if sequence.name not in decoders]
    if unmatched and dataset.source:
        what = f"Sequences whose source is gone or changed, taken at {dataset.size} px"
        notes.append(listing_note(what, unmatched))
    return Recordings(recordings, dataset.timed, dataset.stage_names, notes, dataset.synthetic)


def _source_decoders(dataset: Dataset) -> dict[str, Callable[[int], Picture]]:
    """For each sequence whose frames are all still in its source."""
    if dataset.source is None:
        return {}
    try:
        raw = RawData(dataset.source.path, dataset.source.options)
        reader = raw.reader()
        planned = {one.name: one for one in raw.plan(reader, Findings()).sequences}
    except MorphogenError:
        return {}
    decoders: dict[str, Callable[[int], Picture]] = {}
    for sequence in dataset:
        entries = planned[sequence.name].entries if sequence.name in planned else []
        by_place = {(entry.file, entry.time): entry for entry in entries}
        places = list(zip(sequence.files, sequence.times.tolist(), strict=False))
        if places and all(place in by_place for place in places):
            own = [by_place[place] for place in places]
            decoders[sequence.name] = partial(_decode, reader, own)
    return decoders
