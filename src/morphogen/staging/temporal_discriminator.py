"""TD-GAN's temporal discriminator, as a block that any recipe can add to its generator's loss."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import UNLABELLED, Array, Dataset, evenly
from morphogen.nets.stage_classifier import StageClassifier, expected_stage
from morphogen.nets.trunk import Trunk
from morphogen.staging.decoding import viterbi
from morphogen.staging.labels import Stages
from morphogen.staging.probe import features_of, fit_head
from morphogen.training.device import Runtime
from morphogen.training.frames import ORIENTATIONS, oriented
from morphogen.weights import RESNET, network

_TRAINING_FRAMES = 3000
_FILLED_FRAMES = 32


def development_loss(stages: Tensor, wanted: Tensor) -> Tensor:
    """Agreement, order and smoothness of clips (N, T), added so that none can cancel another."""
    step, wanted_step = stages.diff(dim=-1), wanted.diff(dim=-1)
    agreement = (stages - wanted).square().mean(-1)
    order = (-step).relu().mean(-1)
    smoothness = (step.abs() - wanted_step.abs() - 1).relu().square().mean(-1)
    return agreement + order + smoothness


def softened(images: Tensor) -> Tensor:
    """Blur and noise, so that painting a faint pattern cannot fool the classifier."""
    blurred = F.avg_pool2d(F.pad(images.float(), (1, 1, 1, 1), "replicate"), 3, 1)
    return blurred + 0.02 * torch.randn_like(blurred)


class TemporalDiscriminator(nn.Module):
    """A frozen ResNet-18 stage classifier, and losses on the stages that it sees in a clip."""

    def __init__(
        self, stages: Stages, runtime: Runtime, depth: int = 4, soften: bool = True
    ) -> None:
        super().__init__()
        self.stages, self.runtime, self.soften = stages, runtime, soften
        self.classifier = StageClassifier(Trunk(network(RESNET), depth), len(stages.names))
        runtime.place(self.classifier.requires_grad_(False))
        runtime.place(self.classifier.trunk, frozen=True)
        # Losses are in fifths of the development, so one weight suits any number of stages.
        self.unit = 4 / (len(stages.names) - 1)

    def features(self, images: Tensor) -> Tensor:
        return self.classifier.features(softened(images) if self.soften else images)

    def fit(self, dataset: Dataset, symmetry: str, seed: int) -> None:
        labels = np.concatenate(self.stages.labels)
        known = np.random.default_rng(seed).permutation(np.flatnonzero(labels != UNLABELLED))
        chosen = np.sort(known[:_TRAINING_FRAMES])

        def turned_features(images: Tensor) -> Tensor:
            turns = torch.randint(ORIENTATIONS[symmetry], (len(images),), device=images.device)
            return self.features(oriented(images, turns))

        features = features_of(turned_features, dataset, dataset.rows[chosen], self.runtime)
        fit_head(self.classifier.head, features, self.runtime.tensor(labels[chosen]), seed)

    def logits(self, dataset: Dataset, rows: Array) -> Tensor:
        logits: Tensor = self.classifier.head(
            features_of(self.features, dataset, rows, self.runtime)
        )
        return logits

    def completed_labels(self, dataset: Dataset) -> list[Array]:
        """The labels, with the classifier's answer for frames that have none."""
        completed = []
        for start, labels in zip(dataset.starts, self.stages.labels, strict=True):
            known, blank = (
                np.flatnonzero(labels != UNLABELLED),
                np.flatnonzero(labels == UNLABELLED),
            )
            if len(blank):
                asked = blank[evenly(len(blank), min(len(blank), _FILLED_FRAMES))]
                frames = np.union1d(known, asked)
                evidence = np.where(np.eye(len(self.stages.names))[labels[frames]], 0, -1e4)
                guesses = self.logits(dataset, start + asked).log_softmax(1).cpu().numpy()
                evidence[np.isin(frames, asked)] = guesses
                path = np.interp(blank, frames, viterbi(evidence)).round()
                labels = labels.copy()
                labels[blank] = path
            completed.append(labels)
        return completed

    def stages_from(self, features: Tensor) -> Tensor:
        return expected_stage(self.classifier.head(features))

    def loss(self, stages: Tensor, wanted: Tensor) -> Tensor:
        return development_loss(stages * self.unit, wanted * self.unit).mean()
