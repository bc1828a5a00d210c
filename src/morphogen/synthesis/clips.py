"""Real clips of one fixed length, as the published recipes train on."""

import numpy as np
from torch import Tensor

from morphogen.data.timelapse import Array, evenly
from morphogen.synthesis.recipe import SHORTEST, Recipe, Setup
from morphogen.synthesis.settings import Settings
from morphogen.training.frames import ORIENTATIONS, FrameSource, oriented

_SHORT_CLIP_FRAMES = 8


class ClipRecipe(Recipe):
    """A recipe that trains on a `ClipSource`."""

    @classmethod
    def usual_frames(cls, settings: Settings) -> int:
        return _SHORT_CLIP_FRAMES if settings.clips == "short" else super().usual_frames(settings)

    @classmethod
    def shortest_sequence(cls, settings: Settings) -> int:
        if settings.clips == "short":
            return settings.frames
        # A sequence is stretched over the clip by repeating frames, but not twofold.
        return max(SHORTEST, settings.frames // 2 + 1)


class ClipSource:
    """Evenly spaced frames of whole sequences, or consecutive ones from anywhere in them."""

    def __init__(self, setup: Setup) -> None:
        self.dataset, settings = setup.dataset, setup.settings
        self.frames, self.short = settings.frames, settings.clips == "short"
        self.orientations = ORIENTATIONS[settings.symmetry]
        self.source = FrameSource(self.dataset, setup.runtime)
        self.spread = np.stack([evenly(length, self.frames) for length in self.dataset.lengths])

    def rows(self, rng: np.random.Generator, count: int) -> Array:
        chosen = rng.integers(len(self.dataset), size=count)
        positions = self.spread[chosen]
        if self.short:
            firsts = rng.integers(self.dataset.lengths[chosen] - self.frames + 1)
            positions = firsts[:, None] + np.arange(self.frames)
        return self.dataset.starts[chosen, None] + positions

    def reference_rows(self) -> Array:
        return self.rows(np.random.default_rng(0), 128)

    def draw(self, rng: np.random.Generator, rows: Array) -> dict[str, Array]:
        turns = rng.integers(self.orientations, size=len(rows))
        return {"real": self.source.request(rows), "turns": turns}

    def real(self, batch: dict[str, Tensor]) -> Tensor:
        """In -1..1."""
        images = self.source.images(batch["real"])
        return 2 * (oriented(images, batch["turns"]) if self.orientations > 1 else images) - 1

    def typical_times(self) -> list[float]:
        pairs = zip(self.dataset, self.spread, strict=True)
        times = [
            s.times[: self.frames] - s.times[0] if self.short else s.times[p] for s, p in pairs
        ]
        first, last = np.median(times, 0)[[0, -1]]
        return np.linspace(first, last, self.frames).round(6).tolist()
