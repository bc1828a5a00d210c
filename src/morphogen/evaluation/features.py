"""Clips of equal length, and what the judging networks see in them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset, as_rgb, digest, evenly
from morphogen.storage import cache_folder
from morphogen.training.checkpoint import save_tensors
from morphogen.training.device import Runtime
from morphogen.weights import network

# It judges, so it must never take part in training a generator.
DINO = "vit_small_patch14_dinov2.lvd142m"
_DINO_SIDE = 112

Features = dict[str, Tensor]  # Each with a row for each sequence.


@dataclass(frozen=True)
class Extractor:
    """Turns uint8 clips (N, T, 3, H, W) into features. `key` changes when its numbers would."""

    key: str
    run: Callable[[Tensor], Features]


@dataclass(frozen=True)
class Clips:
    dataset: Dataset
    frames: int

    def positions(self, index: int) -> Array:
        return evenly(len(self.dataset[index]), self.frames)

    def clip(self, index: int) -> Array:
        return self.dataset.take(self.dataset.spread_rows(index, self.frames))

    def __len__(self) -> int:
        return len(self.dataset)

    def features(self, extractor: Extractor, device: torch.device, batch: int = 4) -> Features:
        parts = []
        for first in range(0, len(self), batch):
            clips = np.stack([self.clip(i) for i in range(first, min(len(self), first + batch))])
            with torch.inference_mode():
                found = extractor.run(torch.from_numpy(as_rgb(clips)).to(device).movedim(-1, 2))
            parts.append({name: values.float().cpu() for name, values in found.items()})
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def cached(self, key: str, compute: Callable[[], Features]) -> Features:
        digests = self.dataset.digests()
        name = digest((key, self.frames, digests["frames"], digests["groups"]))
        path = cache_folder() / "features" / f"{name}.safetensors"
        if not path.exists():
            save_tensors(path, compute())
        return load_file(path)


def timm_input(clips: Tensor, side: int, config: dict[str, tuple[float, ...]]) -> Tensor:
    mean, std = (
        torch.tensor(config[k], device=clips.device).view(3, 1, 1) for k in ("mean", "std")
    )
    images = F.interpolate(clips.flatten(0, 1) / 255, side, mode="bicubic", antialias=True)
    return (images.clamp(0, 1) - mean) / std


def dino(runtime: Runtime) -> Extractor:
    @cache
    def net() -> torch.nn.Module:
        return network(DINO, img_size=_DINO_SIDE).to(runtime.device)

    def run(clips: Tensor) -> Features:
        images = timm_input(clips, _DINO_SIDE, net().pretrained_cfg)  # type: ignore[arg-type]
        with runtime.autocast():
            seen = net()(images)
        small = F.adaptive_avg_pool2d(clips.float().mean(2) / 255, 16).flatten(2)
        return {"dino": seen.unflatten(0, clips.shape[:2]), "pixels": small}

    return Extractor(f"{DINO} {_DINO_SIDE} {runtime.dtype}", run)
