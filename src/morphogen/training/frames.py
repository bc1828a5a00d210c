"""Real frames for a step, and the augmentation that all training shares."""

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset
from morphogen.training.device import Runtime

_LONG = 64  # In shorter sequences, sorted draws would favour the middle frames noticeably.
ORIENTATIONS = {"none": 1, "mirror": 2, "all": 8}
_UPLOAD_BLOCK = 4096


class FrameSource:
    """Serves frames from the GPU's memory where they fit, and otherwise from the cache."""

    def __init__(self, dataset: Dataset, runtime: Runtime) -> None:
        self.dataset, self.runtime = dataset, runtime
        self.resident: Tensor | None = None
        store = dataset.store
        if runtime.is_cuda and store.nbytes < torch.cuda.mem_get_info()[0] / 4:
            self.resident = torch.empty(store.shape, dtype=torch.uint8, device=runtime.device)
            for rows in np.array_split(np.arange(len(store)), 1 + len(store) // _UPLOAD_BLOCK):
                self.resident[runtime.tensor(rows)] = runtime.tensor(dataset.take(rows))

    def request(self, rows: Array) -> Array:
        """What to put in a batch to get these rows of the store."""
        return self.dataset.take(rows) if self.resident is None else rows

    def images(self, requested: Tensor) -> Tensor:
        return self.runtime.images(requested if self.resident is None else self.resident[requested])


def oriented(clips: Tensor, orientations: Tensor) -> Tensor:
    """Clips (N, ..., H, W) in one of a square's 8 orientations each. 0 is as is, 1 is mirrored."""
    which = orientations.view(-1, *[1] * (clips.ndim - 1))
    clips = torch.where(which & 1 > 0, clips.flip(-1), clips)
    clips = torch.where(which & 2 > 0, clips.flip(-2), clips)
    return torch.where(which & 4 > 0, clips.transpose(-1, -2), clips)


def shifted(clips: Tensor, offsets: Tensor) -> Tensor:
    """Clips (N, ..., H, W), each moved by its (down, right) pixels, with reflected edges."""
    last = clips.shape[-1] - 1
    source = torch.arange(last + 1, device=clips.device) - offsets[..., None]
    source = last - (last - source.abs()).abs()
    index = (source[:, 0, :, None] * (last + 1) + source[:, 1, None, :]).flatten(1)
    flat = clips.reshape(len(clips), -1, index.shape[1])
    return flat.gather(2, index[:, None].expand_as(flat)).view(clips.shape)


def draw_offsets(rng: np.random.Generator, count: int, size: int) -> Array:
    return rng.integers(-(size // 16), size // 16 + 1, (count, 2))


def sparse_positions(rng: np.random.Generator, lengths: Array, count: int) -> Array:
    """For each length, `count` different positions in order: (N, count)."""
    picks = np.sort(rng.random((len(lengths), count)), 1) * (lengths[:, None] - count + 1)
    spread = picks.astype(int) + np.arange(count)
    if count > _LONG:
        return np.asarray(spread)
    short = lengths < _LONG
    keys = rng.random((len(lengths), _LONG)) + (np.arange(_LONG) >= lengths[:, None])
    return np.where(short[:, None], np.sort(np.argsort(keys, 1)[:, :count], 1), spread)
