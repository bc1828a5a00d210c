"""Arrays and time-lapses as DATA."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from morphogen.data.formats.axes import guess_axes
from morphogen.data.formats.files import OpenFiles
from morphogen.data.formats.reader import Reader, moment_in
from morphogen.data.formats.series import Series, require_image
from morphogen.data.layouts.plan import Entry, Plan, PlannedSequence
from morphogen.data.layouts.timing import settle_times
from morphogen.data.options import ReadOptions
from morphogen.data.store.building import build_store
from morphogen.data.store.frame_file import FRAMES
from morphogen.data.store.index import as_dataset, index_of, take_in_decoding
from morphogen.data.store.refreshing import label_sequences
from morphogen.data.tables.facts import Facts
from morphogen.data.timelapse import Array, Dataset, Pixels, TimeLapse
from morphogen.errors import MorphogenError, require

_ROOT = Path("the arrays")


def plan_in_memory(data: Iterable[Array | TimeLapse], options: ReadOptions) -> tuple[Plan, Reader]:
    """For an array (N, T, H, W[, C]), a list of (T, H, W[, C]) arrays, or a list of time-lapses."""
    require(not options.pattern, "Arrays have no file names for --pattern to read.")
    series: dict[str, Series] = {}

    def opener(path: Path, closing: ExitStack) -> list[Series]:
        return [series[path.name]]

    reader = Reader(OpenFiles(_ROOT, options, opener))
    plan = Plan(_ROOT)
    for number, item in enumerate(data, 1):
        key = f"sequence{number}"
        name = item.name if isinstance(item, TimeLapse) else key
        series[key] = _series(name, item.frames if isinstance(item, TimeLapse) else item, options)
        with reader.files.lend(key) as opened:
            count = opened.view(0, is_stack=True).lengths["T"]
        entries = [Entry(moment_in(key, 0, frame), name, frame, frame) for frame in range(count)]
        plan.sequences.append(PlannedSequence(name, entries))
        if isinstance(item, TimeLapse):
            _annotate(plan.sequences[-1], item)
    require(plan.sequences, "The data holds no sequences.")
    settle_times(plan, options.interval)
    label_sequences(plan, {}, options)
    return plan, reader


def _series(name: str, frames: Array, options: ReadOptions) -> Series:
    array = np.asarray(frames)
    require(
        array.ndim in (3, 4) or options.axes,
        f"{name} has the shape {array.shape}. A sequence is (T, H, W) or (T, H, W, C).",
    )
    try:
        require_image(array.shape, array.dtype)
    except ValueError as error:
        raise MorphogenError(f"{name} cannot be read: {error}.") from error
    return Series(array, "TYX" if array.ndim == 3 else guess_axes(array.shape))


def _annotate(sequence: PlannedSequence, given: TimeLapse) -> None:
    stages = list(map(str, given.stages)) or [""] * len(given)
    require(
        len(sequence.entries) == len(given) == len(stages),
        f"{given.name} needs a time, and a stage if it has any, for each of its frames.",
    )
    files = given.files if len(given.files) == len(given) else [given.name] * len(given)
    for entry, time, stage, file in zip(sequence.entries, given.times, stages, files, strict=True):
        entry.time = float(time)
        entry.stage = stage
        entry.file = file
    grades = {title: str(grade) for title, grade in given.grades.items()}
    conditions = {title: str(value) for title, value in given.conditions.items()}
    sequence.facts = Facts(given.group, grades, conditions, given.split)
    sequence.timed = True


def from_memory(
    data: Iterable[Array | TimeLapse],
    size: int,
    options: ReadOptions,
    scale: Pixels | None,
    keep_excluded: bool = False,
    is_synthetic: bool = False,
) -> Dataset:
    plan, reader = plan_in_memory(data, options)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        contents = build_store(plan, Path(folder), size, reader, scale, None)
        store = np.load(Path(folder, FRAMES))
    take_in_decoding(plan, contents, size, is_synthetic)
    dataset = as_dataset(index_of(plan, options.stage_order), store, contents.pixels, keep_excluded)
    return replace(dataset, content_digest=contents.digest)


def resampled(dataset: Dataset, size: int, scale: Pixels | None) -> Dataset:
    """Another size or intensity scale, from frames whose source is out of reach."""
    own = dataset.pixels

    def frames(sequence: TimeLapse) -> Array:
        return sequence.frames if own.dtype == "uint8" else own.to_source(sequence.frames / 255)

    sequences = [replace(sequence, frames=frames(sequence)) for sequence in dataset]
    options = ReadOptions(stage_order=dataset.stage_names)
    resized = from_memory(sequences, size, options, scale or own, is_synthetic=dataset.synthetic)
    micrometres = own.micrometres and own.micrometres * dataset.size / size
    return replace(
        resized,
        pixels=replace(resized.pixels, fluorescence=own.fluorescence, micrometres=micrometres),
        timed=dataset.timed,
        notes=list(dict.fromkeys([*dataset.notes, *resized.notes])),
        unreadable=dataset.unreadable,
        origin=dataset.origin,
        source=dataset.source,
    )
