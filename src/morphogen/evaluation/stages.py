"""TD-GAN's measures (section 4.3), on stages read by a judge of its own."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from morphogen.data.splits import fold_numbers
from morphogen.data.timelapse import UNLABELLED, Array
from morphogen.evaluation.features import Features
from morphogen.staging import scores

_FOLDS = 4


def class_accuracy(stages: Tensor, real: Tensor, tolerance: int) -> float:
    """The share of frames within `tolerance` stages of the real median at that frame."""
    return float(((stages - real.median(0).values).abs() <= tolerance).double().mean())


def order_accuracy(stages: Tensor, tolerance: int) -> float:
    """The share of steps that neither fall nor rise by more than `tolerance` stages."""
    steps = stages.diff(dim=1)
    return float(((steps >= 0) & (steps <= tolerance)).double().mean())


def stage_mse(stages: Tensor, real: Tensor) -> float:
    return float((stages.mean(0) - real.mean(0)).square().mean())


def development(sample: Features, reference: Features) -> dict[str, float]:
    stages = sample["stages"]
    real = reference["stages"]
    return {
        **{f"class_accuracy_{a}": class_accuracy(stages, real, a) for a in (0, 1, 2)},
        **{f"order_accuracy_{b}": order_accuracy(stages, b) for b in (1, 2, 3)},
        "stage_mse": stage_mse(stages, real),
        "backward": float((stages.diff(dim=1) < 0).double().mean()),
        "das": float(scores.das(stages).mean()),
        "tds": float(scores.tds(stages, real).mean()),
    }


class StageJudge:
    """Logistic regressions on DINOv2 features. A real sequence is read by one that never saw it."""

    def __init__(self, features: Tensor, labels: Array, groups: Array) -> None:
        self.folds = fold_numbers(groups, _FOLDS)
        self.probes = []
        for fold in range(self.folds.max() + 1):
            known = (labels != UNLABELLED) & (self.folds != fold)[:, None]
            probe = LogisticRegression(C=0.02, max_iter=200, tol=1e-3)
            self.probes.append(probe.fit(features.numpy()[known], labels[known]))
        self.real_stages = self.read(features, self.folds)
        known = labels != UNLABELLED
        self.accuracy = float((self.real_stages.numpy() == labels)[known].mean())
        self.judged_frames = int(known.sum())

    @staticmethod
    def is_possible(labels: Array, groups: Array) -> bool:
        folds = fold_numbers(groups, _FOLDS)
        taught = (set(labels[folds != fold].ravel()) - {UNLABELLED} for fold in set(folds))
        return all(len(stages) > 1 for stages in taught)

    def read(self, features: Tensor, folds: Array | None = None) -> Tensor:
        """(N, T) stages. Generated sequences are dealt among the probes, as real ones are."""
        if folds is None:
            folds = np.arange(len(features)) % len(self.probes)
        pairs = zip(features.numpy(), folds, strict=True)
        stages = [self.probes[fold].predict(clip) for clip, fold in pairs]
        return torch.tensor(np.array(stages)).double()
