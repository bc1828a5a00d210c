"""Keep the best weights of a run that gets worse late."""

import numpy as np
import torch

from morphogen.data.timelapse import Dataset, evenly
from morphogen.distances import frechet
from morphogen.nets.trunk import Trunk, pooled, resized
from morphogen.staging.probe import features_of
from morphogen.synthesis.recipe import Sampler
from morphogen.synthesis.run import draw, render
from morphogen.synthesis.settings import Steering
from morphogen.training.device import Runtime
from morphogen.weights import RESNET, network

_CLIPS, _FRAMES = 64, 3


class Reviewer:
    """A quick Fréchet distance in ResNet-18 features. It steers training, so is not reported."""

    def __init__(self, dataset: Dataset, runtime: Runtime) -> None:
        self.runtime = runtime
        self.trunk = runtime.place(Trunk(network(RESNET), 3), frozen=True)
        chosen = evenly(len(dataset), 2 * _CLIPS)
        rows = np.concatenate([dataset.spread_rows(i, _FRAMES) for i in chosen])
        real = features_of(self._features, dataset, rows, runtime)
        self.scale = real.std(0) + 0.1 * real.std(0).mean() + 1e-6
        self.real = real / self.scale

    def _features(self, images: torch.Tensor) -> torch.Tensor:
        return pooled(self.trunk(resized(images, 64)))

    @torch.no_grad()
    def __call__(self, sampler: Sampler) -> float:
        parts = []
        for first in range(0, _CLIPS, 8):
            specimens = draw(sampler, 0, range(first, first + 8), _FRAMES, Steering())
            frames = render(sampler, self.runtime, specimens).flatten(0, 1).movedim(-1, 1)
            parts.append(self._features(frames.to(self.runtime.device)))
        features = torch.cat(parts) / self.scale
        if not features.isfinite().all():
            return 1e30
        # Start, middle and end apart, so that good frames at the wrong times do not pass.
        return sum(frechet(self.real[t::_FRAMES], features[t::_FRAMES]) for t in range(_FRAMES))
