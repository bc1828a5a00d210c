"""Find sequences that reproduce a real one, even mirrored, turned, shifted or retimed.

A frame's fingerprint is the strength of each angular harmonic on each ring of its Fourier
magnitude. Turning and mirroring change none of these 60 numbers, and with both kinds of phase
gone, no picture can be made from them.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from morphogen.data.timelapse import Dataset, evenly

_SIDE, _RINGS, _ANGLES, _HARMONICS = 32, 10, 24, 6
_REACH = 4  # The largest shift that is searched: an eighth of the side.
_QUERY_FRAMES = 8
_CALIBRATION_SEQUENCES = 64
# The threshold lies just under how close different specimens come, within these shares of their
# usual distance. The floor keeps duplicates in the real data from switching the check off.
_LOWEST, _HIGHEST = 0.4, 0.75


@cache
def _filters(offset: tuple[int, int]) -> Tensor:
    """Windowed cosines and sines, blind to the background's level: (pixels, 2 * rings * angles)."""
    y, x = (torch.arange(_SIDE) - (_SIDE - 1) / 2 - shift for shift in offset)
    y, x = (axis.flatten()[:, None] for axis in torch.meshgrid(y, x, indexing="ij"))
    window = ((_SIDE / 2 - _REACH + 1 - y.hypot(x)) / 5).clamp(0, 1)
    window = window.square() * (3 - 2 * window)
    rim = window * (1 - window)
    frequencies = torch.linspace(1, 9, _RINGS)[:, None] * 2 * math.pi / _SIDE
    angles = torch.arange(_ANGLES) * math.pi / _ANGLES
    phases = y * (frequencies * angles.sin()).flatten() + x * (frequencies * angles.cos()).flatten()
    waves = window * torch.cat([phases.cos(), phases.sin()], 1)
    return waves - rim / rim.sum() * waves.sum(0)


def thumbnails(frames: Tensor) -> Tensor:
    """Frames (..., H, W, C) in 0..255 -> small grey ones, flattened."""
    grey = frames.float().flatten(0, -4) @ torch.full(
        (frames.shape[-1],), 1 / frames.shape[-1] / 255
    )
    return F.adaptive_avg_pool2d(grey, _SIDE).view(*frames.shape[:-3], -1)


def fingerprint(small: Tensor, offset: tuple[int, int] = (0, 0)) -> Tensor:
    real, imaginary = (small @ _filters(offset)).chunk(2, -1)
    rings = real.hypot(imaginary).sqrt().unflatten(-1, (_RINGS, _ANGLES))
    harmonics: Tensor = torch.fft.rfft(rings).abs()[..., :_HARMONICS].flatten(-2) / _ANGLES
    return harmonics


def queries(dataset: Dataset) -> Tensor:
    """The thumbnails by which each sequence is looked up."""
    rows = (dataset.spread_rows(index, _QUERY_FRAMES) for index in range(len(dataset)))
    return torch.stack([thumbnails(torch.from_numpy(dataset.take(own))) for own in rows])


def query_of(frames: Tensor) -> Tensor:
    """The same for clips (N, T, H, W, C) in 0..255."""
    return thumbnails(frames[:, evenly(frames.shape[1], _QUERY_FRAMES)])


@dataclass(frozen=True)
class CopyCheck:
    prints: Tensor  # (frames, 60)
    counts: Tensor  # How many of them each sequence has.
    usual: Tensor  # For some real sequences, the distance to the nearest of another specimen.
    shifts: bool = False

    @property
    def threshold(self) -> float:
        """0 where there are too few specimens to set one."""
        if not len(self.usual):
            return 0.0
        median, near = float(self.usual.median()), float(self.usual.quantile(0.05))
        return float(np.clip(0.85 * near, _LOWEST * median, _HIGHEST * median))

    @classmethod
    def of(cls, dataset: Dataset, most_frames: int = 32, shifts: bool = False) -> "CopyCheck":
        counts = np.minimum(dataset.lengths, most_frames)
        flat = np.concatenate([dataset.spread_rows(i, count) for i, count in enumerate(counts)])
        blocks = np.array_split(flat, 1 + len(flat) * dataset.size**2 // 2**21)
        prints = torch.cat(
            [fingerprint(thumbnails(torch.from_numpy(dataset.take(b)))) for b in blocks]
        )
        check = cls(prints, torch.from_numpy(counts), torch.empty(0), shifts)
        if len(set(dataset.groups)) < 3:
            return check
        chosen = evenly(len(dataset), min(len(dataset), _CALIBRATION_SEQUENCES))
        distances = check.distances(queries(dataset.subset(chosen)))
        distances[torch.from_numpy(dataset.groups[chosen, None] == dataset.groups)] = torch.inf
        return cls(prints, check.counts, distances.amin(1), shifts)

    def to_tensors(self) -> dict[str, Tensor]:
        return {"prints": self.prints.half(), "counts": self.counts, "usual": self.usual}

    @classmethod
    def from_tensors(cls, stored: dict[str, Tensor]) -> "CopyCheck":
        return cls(stored["prints"].float(), stored["counts"], stored["usual"])

    def distances(self, small: Tensor) -> Tensor:
        """From each query to each known sequence: (N, sequences)."""
        reach = range(-_REACH, _REACH + 1) if self.shifts else [0]
        return reduce(torch.minimum, (self._at(small, offset) for offset in product(reach, reach)))

    def _at(self, small: Tensor, offset: tuple[int, int]) -> Tensor:
        """Every frame of a query may match any frame of a sequence, so timing plays no part."""
        parts = []
        for block in fingerprint(small, offset).split(8):
            ours = block.flatten(0, 1)
            squares = torch.addmm(self._squared_lengths, self.prints, ours.T, alpha=-2)
            nearest = torch.segment_reduce(squares, "min", lengths=self.counts, unsafe=True)
            gaps = (nearest + ours.square().sum(1)).relu().sqrt()
            parts.append(gaps.unflatten(1, block.shape[:2]).mean(2).T)
        return torch.cat(parts)

    @cached_property
    def _squared_lengths(self) -> Tensor:
        return self.prints.square().sum(1, keepdim=True)

    def is_copy(self, small: Tensor) -> Tensor:
        return self.distances(small).amin(1) < self.threshold
