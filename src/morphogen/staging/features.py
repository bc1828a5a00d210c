"""Each sequence's frozen features: computed once, and kept on disk for data that lies there."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset, digest, evenly
from morphogen.nets.appearance import FEATURES, SHAPE, Appearance
from morphogen.nets.trunk import Trunk
from morphogen.staging.intensity import rescaled
from morphogen.staging.probe import features_of
from morphogen.storage import atomic_file, cache_folder
from morphogen.training.device import Runtime, choose_runtime
from morphogen.weights import RESNET, network

CHANGES = 3
_VERSION = 1  # Raise this when the same frames would get other features.
_LASTING_FRAMES = 4  # A speck that drifts past, or one blurred frame, is gone within this many.


@dataclass(frozen=True, eq=False)
class Features:
    """One sequence. `appearance` is (T, FEATURES), in half precision.

    `change` is (T, CHANGES): how much each frame differs from the one before, as the logarithm of
    a multiple of the sequence's median. Its columns are the change of the pixels, of the
    appearance, and of the appearance for several frames on end.
    """

    appearance: Tensor
    change: Tensor
    times: Array

    def __len__(self) -> int:
        return len(self.times)


def pretrained_appearance(runtime: Runtime) -> Appearance:
    return runtime.place(Appearance(Trunk(network(RESNET), 3)))


def _steps(values: Tensor, reach: int) -> Tensor:
    """The distance between the means of `reach` rows before and after each of the T - 1 steps."""
    sums = F.pad(values.cumsum(0), (0, 0, 1, 0))
    step = torch.arange(1, len(values))
    start = (step - reach).clamp(min=0)
    stop = (step + reach).clamp(max=len(values))
    before = (sums[step] - sums[start]) / (step - start)[:, None]
    after = (sums[stop] - sums[step]) / (stop - step)[:, None]
    return (after - before).norm(dim=1)


def changes(appearance: Tensor, thumbnails: Tensor) -> Tensor:
    """`Features.change` of one sequence."""
    if len(appearance) < 2:
        return torch.zeros(1, CHANGES)
    shape = appearance[:, SHAPE]
    level = shape.mean(0)
    shape = (shape - level) / (level + level.mean() + 1e-6).sqrt()
    pixels = thumbnails - thumbnails.mean(0)
    steps = torch.stack([_steps(pixels, 1), _steps(shape, 1), _steps(shape, _LASTING_FRAMES)], 1)
    floor = 0.1 * steps.mean(0) + 1e-6  # Repeated frames would make the median 0.
    relative = (steps + floor) / (steps.median(0).values + floor)
    return F.pad(relative.log(), (0, 0, 1, 0))


class FeatureCache:
    """The features of a dataset's sequences, by index. Threads and processes may share the files.

    `brightness` maps each of the 256 grey values onto a model's scale, where the two differ.
    With `hold`, features also stay in memory, at 1.2 kB a frame.
    """

    def __init__(
        self,
        dataset: Dataset,
        runtime: Runtime | None = None,
        appearance: Appearance | None = None,
        brightness: Array | None = None,
        hold: bool = True,
    ) -> None:
        self.dataset = dataset
        self.runtime = runtime or choose_runtime()
        self.appearance = appearance or pretrained_appearance(self.runtime)
        self.brightness = brightness
        self.hold = hold
        self._held: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[Features]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Features:
        """Read from disk, or else computed and stored."""
        stored = self._held.get(index)
        if stored is None:
            stored = self._read(index)
        if stored is None:
            stored = self._compute(index)
        if self.hold:
            self._held[index] = stored
        values = torch.from_numpy(stored)
        return Features(
            values[:, :FEATURES], values[:, FEATURES:].float(), self.dataset[index].times
        )

    def sample(self, index: int, count: int) -> Features:
        """Only `count` evenly spaced frames, if the sequence has more, without their changes."""
        times = self.dataset[index].times
        picked = evenly(len(times), min(len(times), count))
        if self.has(index) or len(picked) == len(times):
            appearance = self[index].appearance[picked]
        else:
            appearance = self._extracted(index, picked)[:, :FEATURES].half()
        return Features(appearance, torch.zeros(len(picked), CHANGES), times[picked])

    def has(self, index: int) -> bool:
        """Whether these features need no computing."""
        path = self._path(index)
        return index in self._held or (path is not None and path.is_file())

    def rescaled(self, images: Tensor) -> Tensor:
        return rescaled(images, self.brightness)

    def _read(self, index: int) -> Array | None:
        path = self._path(index)
        try:
            return np.load(path) if path else None
        except (OSError, ValueError, EOFError):  # Missing or damaged, so it is computed anew.
            return None

    def _compute(self, index: int) -> Array:
        found = self._extracted(index, np.arange(len(self.dataset[index])))
        appearance = found[:, :FEATURES]
        values = torch.cat([appearance, changes(appearance, found[:, FEATURES:])], 1).half().numpy()
        path = self._path(index)
        if path:
            with suppress(OSError), atomic_file(path) as partial:  # A full cache only costs time.
                np.save(partial, values)
        return values

    def _extracted(self, index: int, frames: Array) -> Tensor:
        def extract(images: Tensor) -> Tensor:
            return self.appearance(self.rescaled(images))

        rows = self.dataset.starts[index] + frames
        return features_of(extract, self.dataset, rows, self.runtime).cpu()

    def _path(self, index: int) -> Path | None:
        if self.dataset.folder is None or not self.dataset.content_digest:
            return None
        return self._folder / f"{self.dataset.starts[index]}-{len(self.dataset[index])}.npy"

    @cached_property
    def _folder(self) -> Path:
        # Any fine-tuning changes the first layer, so that layer tells networks apart.
        stem = self.appearance.trunk.stem.weight.detach().cpu().contiguous().numpy()
        weights = hashlib.sha256(stem.tobytes()).hexdigest()
        brightness = None if self.brightness is None else self.brightness.tolist()
        key = digest((_VERSION, self.dataset.content_digest, weights, brightness))
        return cache_folder() / "features" / key
