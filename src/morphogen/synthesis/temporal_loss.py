"""The temporal discriminator's loss for generators that cannot be asked for a timeline."""

import torch
from torch import Tensor

from morphogen.data.timelapse import Array
from morphogen.staging import scores
from morphogen.staging.probe import features_of
from morphogen.staging.temporal_discriminator import TemporalDiscriminator
from morphogen.synthesis.recipe import Setup
from morphogen.training.job import Loss

_APPEARANCE_WEIGHT = 4.0


def matched(stages: Tensor, real: Tensor) -> Tensor:
    """Pair N clips with N real timelines by how far along they are, so rare courses survive."""
    return real[real.mean(1).argsort()][stages.mean(1).argsort().argsort()]


def squared_bias(samples: Tensor, wanted: Tensor) -> Tensor:
    """How far the mean on axis 0 lies from `wanted`, estimated so that variety costs nothing."""
    gap = (samples.mean(0) - wanted).square().mean()
    return gap - samples.var(0).mean() / len(samples) if len(samples) > 1 else gap


class TemporalLoss:
    """Compares clips with what the classifier sees in real ones, given as (N, T) store rows.

    Spans of time would be wrong targets for specimens that arrest or die. A generator that
    `paints`, unlike a frozen one, learns whatever fools the classifier unless it is held back.
    """

    def __init__(self, setup: Setup, rows: Array, paints: bool) -> None:
        self.cap = 0.3 if paints else 1.0  # The gradient's length, over the adversarial one's.
        self.form, self.weight = setup.settings.td_form, setup.settings.td_weight
        self.td = TemporalDiscriminator(setup.stages, setup.runtime, soften=paints)
        self.td.fit(setup.dataset, setup.settings.symmetry, setup.settings.seed)
        self.head = self.td.classifier.head
        features = features_of(self.td.features, setup.dataset, rows.ravel(), setup.runtime)
        self.timelines = self.td.stages_from(features).view(rows.shape)
        self.appearance = self.head.standardise(features).unflatten(0, rows.shape).mean(0)

    def __call__(self, clips: Tensor, frames: Tensor | slice = slice(None)) -> Tensor:
        """Clips (N, T, C, H, W) in -1..1, which show those `frames` of a whole clip."""
        features = self.td.features((clips.flatten(0, 1) + 1) / 2)
        stages, real = (
            self.td.stages_from(features).view(clips.shape[:2]),
            self.timelines[:, frames],
        )
        if self.form == "product":
            return scores.tds(stages, real, softness=0.25).mean()
        drawn = real[torch.randint(len(real), (len(stages),), device=real.device)]
        loss = self.td.loss(stages, matched(stages.detach(), drawn))
        if self.form == "stages":
            return loss
        # A blob of the right colour satisfies this classifier, but no other reader of stages.
        seen = self.head.standardise(features).unflatten(0, clips.shape[:2])
        return loss + _APPEARANCE_WEIGHT * squared_bias(seen, self.appearance[frames])

    def added_to(self, loss: Loss, temporal: Tensor) -> Loss:
        capped, cap = self.weight * temporal, self.weight * self.cap
        return Loss(loss.network, loss.value, {"temporal": temporal}, capped, cap)
