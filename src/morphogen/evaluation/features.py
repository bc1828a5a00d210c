"""Clips of equal length, and what the judging networks see in them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load
from torch import Tensor, nn

from morphogen.data.timelapse import Array, Dataset, as_rgb, digest, evenly
from morphogen.evaluation.traits import read_traits
from morphogen.storage import cache_folder
from morphogen.training.checkpoint import save_tensors
from morphogen.training.device import Runtime
from morphogen.weights import network

# It judges, so it must never take part in training a generator.
DINO = "vit_small_patch14_dinov2.lvd142m"
PATCH_SIDE = 64
_DINO_SIDE = 112
# Raise this when the same frames would give other features, so that cached ones are not used.
_FEATURES_VERSION = 3

Features = dict[str, Tensor]  # Each with a row for each sequence.


@dataclass(frozen=True)
class FeatureSource:
    """Turns uint8 clips (N, T, 3, H, W) into features. `key` changes when its numbers would."""

    key: str
    run: Callable[[Tensor], Features]


@dataclass(frozen=True)
class Clips:
    """The same number of evenly spaced frames from each sequence of a dataset."""

    dataset: Dataset
    frames: int

    def __len__(self) -> int:
        return len(self.dataset)

    def positions(self, index: int) -> Array:
        return evenly(len(self.dataset[index]), self.frames)

    def clip(self, index: int) -> Array:
        return self.dataset.take(self.dataset.spread_rows(index, self.frames))

    def features(self, source: FeatureSource, device: torch.device, batch: int = 4) -> Features:
        parts = []
        for first in range(0, len(self), batch):
            indices = range(first, min(len(self), first + batch))
            clips = np.stack([self.clip(index) for index in indices])
            with torch.inference_mode():
                found = source.run(as_tensor(clips, device))
            parts.append({name: values.float().cpu() for name, values in found.items()})
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def cached(self, key: str, compute: Callable[[], Features]) -> Features:
        digests = self.dataset.digests()
        name = digest((key, self.frames, digests["frames"], digests["groups"]))
        path = cache_folder() / "features" / f"{name}.safetensors"
        if not path.exists():
            save_tensors(path, compute())
        return load(path.read_bytes())


def as_tensor(clips: Array, device: torch.device) -> Tensor:
    """Clips (N, T, H, W, C) -> (N, T, 3, H, W)."""
    return torch.from_numpy(as_rgb(clips)).to(device).movedim(-1, 2)


def seen_by(net: nn.Module, clips: Tensor, side: int) -> Tensor:
    """A timm network's features (N, T, D) of uint8 clips, each frame scaled to `side`."""
    config: dict[str, tuple[float, ...]] = net.pretrained_cfg  # type: ignore[assignment]
    mean = torch.tensor(config["mean"], device=clips.device).view(3, 1, 1)
    std = torch.tensor(config["std"], device=clips.device).view(3, 1, 1)
    images = F.interpolate(clips.flatten(0, 1) / 255, side, mode="bicubic", antialias=True)
    return net((images.clamp(0, 1) - mean) / std).unflatten(0, clips.shape[:2])


class Dino:
    """DINOv2, loaded when it is first needed."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @cached_property
    def net(self) -> nn.Module:
        return network(DINO, img_size=_DINO_SIDE).to(self.runtime.device)

    def __call__(self, clips: Tensor) -> Tensor:
        with self.runtime.autocast():
            return seen_by(self.net, clips, _DINO_SIDE).float()


def default_features(runtime: Runtime) -> FeatureSource:
    """DINOv2 on whole frames, and on patches of frames that are larger; and the pixels' traits."""
    dino = Dino(runtime)

    def run(clips: Tensor) -> Features:
        features = {"dino": dino(clips), **read_traits(clips)}
        if clips.shape[-1] > PATCH_SIDE:
            features["patches"] = dino(patches(clips))
        return features

    return FeatureSource(f"{DINO} {_DINO_SIDE} {runtime.dtype} {_FEATURES_VERSION}", run)


def patches(clips: Tensor) -> Tensor:
    """One unscaled patch of each frame, from where the specimen is: the central three quarters.

    Each frame has its own place, which is the same in every sequence, real or generated.
    """
    room = clips.shape[-1] - PATCH_SIDE
    margin = min(clips.shape[-1] // 8, room // 2)
    corners = np.random.default_rng(0).integers(margin, room - margin + 1, (clips.shape[1], 2))
    cut = [
        clips[:, frame, :, top : top + PATCH_SIDE, left : left + PATCH_SIDE]
        for frame, (top, left) in enumerate(corners)
    ]
    return torch.stack(cut, 1)
