"""The one way in: anything that counts as DATA becomes a Dataset."""

import json
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from morphogen.data import cache, decoding, layouts, listed, nantes, patterns, tables
from morphogen.data.axes import guess_axes
from morphogen.data.building import build
from morphogen.data.options import DEFAULT_SIZE, ReadOptions
from morphogen.data.plan import Entry, Plan, PlannedSequence
from morphogen.data.scan import Listing, scan, signature_of
from morphogen.data.timelapse import Array, Dataset, Pixels, TimeLapse, digest
from morphogen.errors import MorphogenError, require, require_range
from morphogen.storage import PathLike, atomic_folder, cache_folder, kind_of, read_manifest

GENERATED = "generated dataset"
CROPPED = "cropped dataset"
PREVIEWS = ("contact-sheet.png", "preview.gif")
# Raise this when the same files would be read differently, so that caches are rebuilt.
_READER_VERSION = 2

Data = PathLike | Dataset | Array | Sequence[Array] | Sequence[TimeLapse]
log = logging.getLogger(__name__)


def load(
    data: Data,
    size: int | None = None,
    read: ReadOptions | None = None,
    scale: Pixels | None = None,
    *,
    keep_excluded: bool = False,
) -> Dataset:
    """Open a raw folder (through the cache), a prepared one, arrays or time-lapses.

    `size` defaults to a prepared dataset's own, and else to 64. `scale` is the intensity scale
    of a model that the frames are meant for.
    """
    require_range("--size", size, 16, 1024)
    options = read or ReadOptions()
    if isinstance(data, Dataset):
        fits = size in (None, data.size) and not _needs_rescaling(data, scale)
        dataset = data if fits else _resampled(data, size or data.size, scale)
    elif not isinstance(data, str | Path) and not hasattr(data, "__fspath__"):
        dataset = _from_memory(data, size or DEFAULT_SIZE, options, scale)
    elif kind_of(path := Path(data)) == cache.KIND:
        dataset = _from_prepared(path, size, options, scale)
    else:
        dataset = _through_cache(path, size or DEFAULT_SIZE, options, scale)
    return _chosen_split(dataset, options.split) if options.split else dataset


def read_into(
    folder: Path, source: Path, size: int, options: ReadOptions, scale: Pixels | None = None
) -> Dataset:
    """Decode `source` into an empty folder, which then is a prepared dataset."""
    kind = kind_of(source)
    require(kind != cache.KIND, f"{source} is already prepared. Give the folder it was made from.")
    require(kind in (None, GENERATED, CROPPED), f"{source} holds a {kind}, not time-lapses.")
    listing = _scan(source)
    origin = read_manifest(source, GENERATED) if kind == GENERATED else None
    if kind == CROPPED:
        media = [file for file in listing.media if not file.startswith("overview")]
        listing = replace(listing, media=media)
    reading = options
    if origin:
        listing = replace(listing, media=[file for file in listing.media if file not in PREVIEWS])
        scale = scale or Pixels(**origin["pixels"])
        if origin["pixels"]["channels"] == 2 and not options.channel:
            reading = replace(options, channel=(0, 1))
    plan = _plan(listing, options)
    if origin:
        plan.stage_order = origin["stage_names"]
    dataset = replace(build(plan, folder, size, reading, scale), origin=origin)
    record = {
        "path": str(source.resolve()),
        "options": _stored(options),
        "outside_files": list(map(str, plan.outside_files)),
        "signature": [_READER_VERSION, listing.signature, signature_of(plan.outside_files)],
    }
    cache.save_index(dataset, folder, record)
    return dataset


def _scan(source: Path) -> Listing:
    # The Nantes labels lie beside the folder of frames that a user may well point at.
    if source.name == nantes.FRAMES and (source.parent / f"{source.name}_annotations").is_dir():
        source = source.parent
    return scan(source)


def _plan(listing: Listing, options: ReadOptions) -> Plan:
    root, plan = listing.root, Plan(listing.root)
    own = _own_table(Path(options.table)) if options.table else None
    frames_file = listed.find_table(root, listing.others, "frames")
    sequences_file = listed.find_table(root, listing.others, "sequences")
    require(
        listing.media or own or frames_file,
        f"{root} holds no images, stacks or videos that Morphogen can read.",
    )
    found = []
    if own:
        plan.outside_files.append(own.resolve())
        found.append(tables.read_table(own, options.columns, "file|sequence"))
    if frames_file and not (found and "file" in found[0]):
        per_sequence = ("group", "grade") if sequences_file else ()
        columns = {r: n for r, n in options.columns.items() if not own and r not in per_sequence}
        found.insert(0, tables.read_table(frames_file, columns, "file"))
    if sequences_file and not (own and own.resolve() == sequences_file.resolve()):
        columns = {r: n for r, n in options.columns.items() if r in ("group", "grade") and not own}
        found.append(tables.read_table(sequences_file, columns, "sequence"))
    require(found or not options.columns, "--column needs a table. Give one with --table.")
    if found and "file" in found[0] and found[0].path != sequences_file:
        listed.from_frame_table(plan, found.pop(0), listing.media, options)
    elif options.pattern:
        patterns.from_pattern(plan, listing.media, options)
    elif nantes.is_nantes(listing):
        nantes.from_nantes(plan, listing, options)
    else:
        layouts.from_names(plan, listing.media, options)
        if not own:
            unused = [f for f in listing.others if f.lower().endswith((".csv", ".tsv", ".xlsx"))]
            unused = [file for file in unused if root / file != sequences_file]
            plan.note("Tables that were not read, since no --table names them", unused)
    for table in found:
        listed.from_sequence_table(plan, table)
    pictures = (".heic", ".dng", ".cr2", ".nef", ".lsm", ".oib", ".vsi", ".h5", ".jp2", ".wmv")
    foreign = [file for file in listing.others if file.lower().endswith(pictures)]
    plan.note("Files in formats that Morphogen cannot read", foreign)
    require(plan.sequences, f"{root} holds no sequences. {' '.join(plan.notes)[:300]}")
    return plan


def _own_table(path: Path) -> Path:
    if not path.is_dir():
        return path
    inside = [p for p in path.glob("[!.~]*") if p.suffix.lower() in tables.SUFFIXES]
    require(len(inside) == 1, f"{path} is a folder. Give --table the table's file.")
    return inside[0]


def _stored(options: ReadOptions) -> dict[str, Any]:
    table = options.table and str(Path(options.table).resolve())
    fold = options.split if options.split and ":" in options.split else None
    stored: dict[str, Any] = json.loads(
        json.dumps(asdict(replace(options, table=table, split=fold)))
    )
    return stored


def same_reading(folder: Path, source: Path, size: int, options: ReadOptions) -> bool:
    manifest = read_manifest(folder, cache.KIND)
    then = manifest["source"]["path"], manifest["size"], manifest["source"]["options"]
    return then == (str(source.resolve()), size, _stored(options))


def is_current(folder: Path) -> bool:
    """Whether a prepared dataset still matches the files it was made from."""
    source = read_manifest(folder, cache.KIND)["source"]
    outside = signature_of(map(Path, source["outside_files"]))
    now = [_READER_VERSION, _scan(Path(source["path"])).signature, outside]
    return bool(source["signature"] == now)


def _through_cache(source: Path, size: int, options: ReadOptions, scale: Pixels | None) -> Dataset:
    require(source.exists(), f"{source} does not exist.")
    deep = scale and scale.dtype != "uint8" and (scale.dtype, list(scale.low), list(scale.high))
    key = digest((str(source.resolve()), size, _stored(options), deep or None))
    folder = cache_folder() / "data" / key
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        try:
            if is_current(folder):
                return cache.open_prepared(folder)
        except MorphogenError:
            log.info("Reading %s", source)  # No cache yet, or a damaged one.
        with atomic_folder(folder) as partial:
            read_into(partial, source, size, options, scale)
        return cache.open_prepared(folder)


def _from_prepared(
    folder: Path, size: int | None, options: ReadOptions, scale: Pixels | None
) -> Dataset:
    require(
        _stored(options) == _stored(ReadOptions()),
        f"{folder} is already prepared. Give the options for reading files to prepare instead.",
    )
    cache.require_unedited(folder)
    dataset = cache.open_prepared(folder)
    source = read_manifest(folder, cache.KIND)["source"]
    size, path = size or dataset.size, Path(source["path"])
    fits = size == dataset.size and not _needs_rescaling(dataset, scale)
    if path.exists():
        current = is_current(folder)
        if fits and current:
            return dataset
        if _scan(path).media:
            if not current:
                log.warning(
                    "%s has changed since %s was prepared, so it is read anew.", path, folder
                )
            return _through_cache(path, size, ReadOptions(**source["options"]), scale)
    return dataset if fits else _resampled(dataset, size, scale)


def _needs_rescaling(dataset: Dataset, scale: Pixels | None) -> bool:
    own = dataset.pixels
    if scale is None or scale.dtype != own.dtype:
        return False
    return (list(scale.low), list(scale.high)) != (list(own.low), list(own.high))


def _resampled(dataset: Dataset, size: int, scale: Pixels | None) -> Dataset:
    """Another size or intensity scale, from frames whose source is out of reach."""
    own = dataset.pixels

    def frames(sequence: TimeLapse) -> Array:
        return sequence.frames if own.dtype == "uint8" else own.to_source(sequence.frames / 255)

    sequences = [replace(sequence, frames=frames(sequence)) for sequence in dataset]
    options = ReadOptions(stage_order=dataset.stage_names)
    resized = _from_memory(sequences, size, options, scale or own)
    micrometres = own.micrometres and own.micrometres * dataset.size / size
    return replace(
        resized,
        pixels=replace(resized.pixels, fluorescence=own.fluorescence, micrometres=micrometres),
        timed=dataset.timed,
        notes=[*dataset.notes, *resized.notes],
        unreadable=dataset.unreadable,
        origin=dataset.origin,
    )


def _from_memory(data: Any, size: int, options: ReadOptions, scale: Pixels | None) -> Dataset:
    """An array (N, T, H, W[, C]), a list of (T, H, W[, C]) arrays, or a list of time-lapses."""
    plan, arrays = Plan(Path("the arrays")), {}
    for index, item in enumerate(data, 1):
        given = item if isinstance(item, TimeLapse) else None
        name = given.name if given else f"sequence{index}"
        array = arrays[name] = np.asarray(given.frames if given else item)
        require(
            array.ndim in (3, 4) or options.axes,
            f"{name} has the shape {array.shape}. A sequence is (T, H, W) or (T, H, W, C).",
        )
        sequence = PlannedSequence(name, [Entry(name)], stack=True)
        if given:
            stages = list(map(str, given.stages)) or [""] * len(given)
            require(
                len(array) == len(given) == len(stages),
                f"{name} needs a time, and a stage if it has any, for each of its frames.",
            )
            entries = [Entry(name, float(t), stages[i], i) for i, t in enumerate(given.times)]
            grades = {title: str(grade) for title, grade in given.grades.items()}
            sequence = PlannedSequence(name, entries, True, True, given.group, grades, given.split)
        plan.sequences.append(sequence)
    require(plan.sequences, "The data holds no sequences.")

    def opener(name: str, stack: bool) -> list[decoding.Recording]:
        axes = "TYX" if arrays[name].ndim == 3 else guess_axes(arrays[name].shape)
        return [decoding.from_array(name, arrays[name], axes, stack, options)]

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        dataset = build(plan, Path(folder), size, options, scale, opener)
        store = np.array(dataset.store)
    files = {item.name: item.files for item in data if isinstance(item, TimeLapse)}
    sequences = [
        replace(s, frames=store[start : start + len(s)], files=files.get(s.name) or s.files)
        for s, start in zip(dataset, dataset.starts, strict=True)
    ]
    return replace(dataset, sequences=sequences, store=store)


def _chosen_split(dataset: Dataset, split: str) -> Dataset:
    wanted = split.rpartition(":")[2].casefold()
    chosen = [i for i, sequence in enumerate(dataset) if sequence.split.casefold() == wanted]
    known = ", ".join(sorted({sequence.split for sequence in dataset} - {""})) or "none"
    require(chosen, f"No sequence is in the split '{wanted}'. The data's splits: {known}.")
    return dataset.subset(chosen)
