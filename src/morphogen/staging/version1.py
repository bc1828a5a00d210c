"""The networks of format version 1, whose models keep their answers. None is trained any more.

A fine-tuned classifier reads each frame, and a second network its neighbours and the clock.
"""

import numpy as np
import torch
from scipy.signal import lfilter
from scipy.special import softmax
from torch import nn

from morphogen.data.timelapse import Array, Dataset
from morphogen.nets.stage_classifier import StageClassifier, StageHead
from morphogen.nets.trunk import Trunk
from morphogen.staging.decoding import viterbi
from morphogen.staging.manifest import StageManifest
from morphogen.staging.onsets import onsets_of
from morphogen.staging.probe import features_of
from morphogen.staging.staged import Staged, course_flags
from morphogen.training.device import Runtime

_REACHES = (1, 3, 10, 30)  # In frames.


def _context_size(stages: int) -> int:
    return (2 * stages) * (1 + 2 * len(_REACHES)) + 6


def _fading_mean(values: Array, reach: int) -> Array:
    """For each row, a mean of it and the rows before, whose weights fade over `reach`."""
    fade = [1, -np.exp(-1 / reach)]
    return lfilter([1], fade, values, 0) / lfilter([1], fade, np.ones(len(values)))[:, None]


def _context_features(logits: Array, hours: Array | None) -> Array:
    """(T, _context_size) from one sequence's frame logits, and its times over the usual length."""
    own = np.hstack([softmax(logits, 1), (logits - logits.mean(1, keepdims=True)) / 5])
    before = [_fading_mean(own, reach) for reach in _REACHES]
    after = [_fading_mean(own[::-1], reach)[::-1] for reach in _REACHES]
    ones = np.ones(len(own))
    clock = [0 * ones] * 6
    if hours is not None:
        hours = hours.clip(0, 1.2)
        since = hours - hours[0]
        clock = [ones, hours, np.sqrt(hours), since / (since[-1] or 1), ones * hours[-1], since]
    return np.hstack([own, *before, *after, np.stack(clock, 1)]).astype(np.float32)


class Version1(nn.Module):
    def __init__(self, manifest: StageManifest, runtime: Runtime, trunk: Trunk) -> None:
        super().__init__()
        self.manifest = manifest
        self.runtime = runtime
        count = len(manifest.stage_names)
        self.classifier = StageClassifier(trunk, count, colour=True)
        self.context = StageHead(_context_size(count), count)
        runtime.place(self)

    def stage(self, dataset: Dataset) -> list[Staged]:
        return [self._stage(dataset.subset([index])) for index in range(len(dataset))]

    @torch.no_grad()
    def _stage(self, single: Dataset) -> Staged:
        times = single[0].times
        names = self.manifest.stage_names
        longest = self.manifest.longest_hours
        logits = features_of(self.classifier, single, single.rows, self.runtime).cpu().numpy()
        context = _context_features(logits, times / longest if longest and single.timed else None)
        evidence = self.context(self.runtime.tensor(context)).log_softmax(1).cpu().numpy()
        path = viterbi(evidence)
        return Staged(
            single[0],
            names,
            path,
            confidence=np.exp(evidence[np.arange(len(path)), path]),
            single_frame=logits.argmax(1),
            flags=course_flags(logits, times, single.timed, self.manifest),
            onsets=onsets_of(path, times, len(names)),
        )
