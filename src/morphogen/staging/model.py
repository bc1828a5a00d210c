"""A stage model: the classifier, context over time, and decoding in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import median_filter
from scipy.special import softmax
from torch import nn

from morphogen.data.timelapse import Array, Dataset, Pixels, TimeLapse
from morphogen.nets.stage_classifier import StageClassifier, StageHead
from morphogen.nets.trunk import Trunk
from morphogen.staging.context import context_features, context_size
from morphogen.staging.decoding import viterbi
from morphogen.staging.probe import features_of
from morphogen.storage import PathLike, read_manifest
from morphogen.training.checkpoint import WEIGHTS, load_tensors
from morphogen.training.device import Runtime, choose_runtime
from morphogen.weights import RESNET, network

STAGE_MODEL = "stage model"


@dataclass(frozen=True)
class Staged:
    """One sequence's stages, as positions in the model's `stage_names`."""

    sequence: TimeLapse
    stages: Array
    confidence: Array
    undecoded: Array  # The likeliest stage of each frame, with context but in any order.
    single_frame: Array  # The same from each picture alone.
    flags: list[str]


class StageModel(nn.Module):
    """`description` is what `fit_stage_model` found out about the training data."""

    def __init__(self, description: dict[str, Any], runtime: Runtime, pretrained: bool) -> None:
        super().__init__()
        self.description, self.runtime = description, runtime
        self.stage_names: list[str] = list(description["stage_names"])
        self.size, self.pixels = int(description["size"]), Pixels(**description["pixels"])
        count = len(self.stage_names)
        self.classifier = StageClassifier(Trunk(network(RESNET, pretrained), 3), count, True)
        self.context = StageHead(context_size(count), count)
        runtime.place(self)

    @classmethod
    def load(cls, folder: PathLike, device: str = "auto") -> "StageModel":
        description = read_manifest(Path(folder), STAGE_MODEL)
        tensors, _ = load_tensors(Path(folder) / WEIGHTS)
        model = cls(description, choose_runtime(device), False)
        model.load_state_dict(tensors)
        return model

    def frame_logits(self, dataset: Dataset) -> list[Array]:
        logits = features_of(self.classifier, dataset, dataset.rows, self.runtime)
        return np.split(logits.cpu().numpy(), np.cumsum(dataset.lengths)[:-1])

    def context_of(self, logits: Array, times: Array | None) -> Array:
        longest = self.description["longest_hours"]
        return context_features(logits, times / longest if longest and times is not None else None)

    @torch.no_grad()
    def stage(self, dataset: Dataset) -> Iterator[Staged]:
        for sequence, logits in zip(dataset, self.frame_logits(dataset), strict=True):
            features = self.context_of(logits, sequence.times if dataset.timed else None)
            evidence = self.context(self.runtime.tensor(features)).log_softmax(1).cpu().numpy()
            path = viterbi(evidence)
            yield Staged(
                sequence,
                path,
                np.exp(evidence[np.arange(len(path)), path]),
                evidence.argmax(1),
                logits.argmax(1),
                self._flags(logits, sequence.times, dataset.timed),
            )

    def _flags(self, logits: Array, times: Array, timed: bool) -> list[str]:
        """From the pictures alone: context and decoding both pull towards a normal course."""
        flags, count = [], len(self.stage_names)
        expected = softmax(logits, 1) @ np.arange(count)
        steady = median_filter(expected, max(3, len(expected) // 20), mode="nearest")
        if (np.maximum.accumulate(steady) - steady).max() > max(1.4, count / 4) - 0.8 * (count < 4):
            flags.append("out of order")
        path = viterbi(logits)
        stay = times[-1] - times[path == path[-1]][0]
        if timed and self.description["longest_hours"]:
            usual = self.description["longest_stay"][path[-1]]
        else:
            share = self.description["longest_share"][path[-1]]
            usual = share and min(0.6, share) * (times[-1] - times[0])
        if not flags and usual and len(times) > 2 and stay > 1.5 * usual:
            flags.append(f"arrested at {self.stage_names[path[-1]]}")
        return flags


def onsets(stages: Array, times: Array) -> dict[int, float]:
    """When each stage that occurs is first seen."""
    found, first = np.unique(stages, return_index=True)
    return {int(s): float(times[i]) for s, i in zip(found, first, strict=True) if s >= 0}


def usual_stays(dataset: Dataset) -> dict[str, list[float | None]]:
    """For each stage, how long nearly all specimens that went on took to leave it."""
    stays: list[list[tuple[float, float]]] = [[] for _ in dataset.stage_names]
    for sequence, labels in zip(dataset, dataset.labels, strict=True):
        began = list(onsets(labels, sequence.times).items())
        for (stage, start), (_, end) in pairwise(began):
            stays[stage].append((end - start, (end - start) / np.ptp(sequence.times)))
    return {
        name: [float(np.quantile(np.array(own)[:, i], 0.95)) if own else None for own in stays]
        for i, name in enumerate(("longest_stay", "longest_share"))
    }
