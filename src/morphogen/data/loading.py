"""The one way in: anything that counts as DATA becomes a Dataset."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from morphogen.data.in_memory import from_memory, resampled
from morphogen.data.options import DEFAULT_SIZE, MAX_SIZE, MIN_SIZE, ReadOptions
from morphogen.data.raw import CROPPED, GENERATED, PREVIEWS, RawData, stored_options
from morphogen.data.store.cache import through_cache
from morphogen.data.store.prepared import PreparedManifest
from morphogen.data.store.refreshing import needs_rescaling, open_prepared
from morphogen.data.timelapse import Array, Dataset, Pixels, TimeLapse
from morphogen.errors import require, require_range
from morphogen.storage import PathLike, kind_of

__all__ = ["CROPPED", "GENERATED", "PREVIEWS", "Data", "chosen_split", "load"]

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

    Args:
        data: What to open.
        size: The side of the square frames. By default a prepared dataset's own, and else 64.
        read: How to read the files, where they alone do not say.
        scale: The intensity scale of a model that the frames are meant for.
        keep_excluded: Keep the sequences that a table marks with `exclude`.

    Returns:
        A dataset that stays as it is, whatever later happens to the files or the cache.

    Raises:
        MorphogenError: The data is unclear, contradicts itself or `read`, or is over a limit.
    """
    require_range("--size", size, MIN_SIZE, MAX_SIZE)
    options = read or ReadOptions()
    if isinstance(data, Dataset):
        _warn_of_late_options(data, options)
        dataset = _fitted(data, size, scale)
    elif not isinstance(data, str | os.PathLike):
        dataset = from_memory(data, size or DEFAULT_SIZE, options, scale, keep_excluded)
    elif kind_of(Path(data)) == PreparedManifest.kind:
        stored = open_prepared(Path(data), size, options, scale)
        dataset = _fitted(stored.dataset(keep_excluded), size, scale)
    else:
        stored = through_cache(RawData(Path(data), options), size or DEFAULT_SIZE, scale)
        dataset = stored.dataset(keep_excluded)
    if options.split:
        dataset = dataset.subset(chosen_split([one.split for one in dataset], options.split))
    return dataset


def _fitted(dataset: Dataset, size: int | None, scale: Pixels | None) -> Dataset:
    if size in (None, dataset.size) and not needs_rescaling(dataset.pixels, scale):
        return dataset
    return resampled(dataset, size or dataset.size, scale)


def _warn_of_late_options(dataset: Dataset, options: ReadOptions) -> None:
    earlier = dataset.source.options if dataset.source else ReadOptions()
    if stored_options(options) not in map(stored_options, (ReadOptions(), earlier)):
        log.warning("The dataset is already loaded, so the options for reading have no effect.")


def chosen_split(splits: Sequence[str], split: str) -> list[int]:
    """The positions of the sequences that --split chooses."""
    wanted = split.rpartition(":")[2].casefold()
    chosen = [i for i, own in enumerate(splits) if own.casefold() == wanted]
    known = ", ".join(sorted(set(splits) - {""})) or "none"
    require(chosen, f"No sequence is in the split '{wanted}'. The data's splits: {known}.")
    return chosen
