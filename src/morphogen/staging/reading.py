"""The stage of a single frame: a logistic regression on its appearance."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import UNLABELLED, Array, evenly
from morphogen.nets.appearance import BACKGROUND, COLOUR, FEATURES, SHAPE
from morphogen.nets.normalisation import Standardise
from morphogen.staging.features import Features
from morphogen.staging.minimising import minimise

_VIEW_WEIGHTS = ((SHAPE, 1.0), (COLOUR, 1.5))
# A background colour counts only where it changes by more than light does from day to day.
_LIGHT_NOISE = 0.15
_NUISANCE_WEIGHT = 1000.0

SAMPLED_SEQUENCES = 600
SAMPLED_FRAMES = 16  # Of each.
_SHORTEST_COURSE = 6  # Fewer frames say little about what changes in time.
_PHASES = 8
_PHASE_WIDTH = 0.12
_PHASE_WEIGHT = 4.0  # Of a direction that follows time, against any other.

# Neighbouring frames are nearly one picture, so a long stay counts as only a few of them.
_FRAMES_OF_A_STAY = 12
_WORTH_OF_A_STAY = 6
_MOST_FRAMES = 12_000
_PENALTY = 0.4


@dataclass(frozen=True, eq=False)
class Example:
    """A sequence to learn from. Its `labels` may all be UNLABELLED."""

    features: Features
    labels: Array
    group: int
    extra: bool = False  # It teaches the reader, but nothing is tuned or measured on it.

    @property
    def labelled(self) -> bool:
        return bool((self.labels != UNLABELLED).any())


class FrameReader(nn.Linear):
    """Appearances (T, FEATURES) -> logits (T, stages)."""

    def __init__(self, stages: int) -> None:
        super().__init__(FEATURES, stages)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)
        self.requires_grad_(False)

    def forward(self, appearance: Tensor) -> Tensor:
        return super().forward(appearance.float())


class Basis:
    """What all sequences, labelled or not, say about which directions are worth reading.

    Directions along which specimens change as their recordings go on count for more. Those along
    which a frame moves when only its light or orientation changes, the rows of `nuisance`, count
    for less.
    """

    def __init__(self, examples: Sequence[Example], nuisance: Tensor | None = None) -> None:
        chosen = [examples[i] for i in evenly(len(examples), min(len(examples), SAMPLED_SEQUENCES))]
        frames, places, groups = [], [], []
        for example in chosen:
            length = len(example.features)
            rows = evenly(length, min(length, SAMPLED_FRAMES))
            frames.append(example.features.appearance[rows].float())
            places.append((rows + 0.5) / length if length >= _SHORTEST_COURSE else rows * np.nan)
            groups.append(np.full(len(rows), example.group))
        sample = torch.cat(frames)
        self.centre = sample.mean(0)
        self.scaling = _scaling(sample, nuisance)
        place = torch.from_numpy(np.concatenate(places)).float()
        usable = ~place.isnan()
        self._groups = np.concatenate(groups)[usable.numpy()]
        self._frames = (sample[usable] - self.centre) @ self.scaling
        self._frames[:, BACKGROUND] = 0
        distance = (place[usable, None] - torch.linspace(0, 1, _PHASES)) / _PHASE_WIDTH
        self._phases = torch.exp(-distance.square() / 2)
        self._phases -= self._phases.mean(0)
        self._gram = self._frames.T @ self._frames + torch.eye(FEATURES)

    def matrix(self, hidden_groups: Collection[int] = ()) -> Tensor:
        """From centred appearances to the reader's inputs, learnt without the hidden groups."""
        hidden = torch.from_numpy(np.isin(self._groups, list(hidden_groups)))
        gram = self._gram - self._frames[hidden].T @ self._frames[hidden]
        timely = torch.linalg.solve(gram, self._frames.T @ (self._phases * ~hidden[:, None]))
        return torch.cat([self.scaling, _PHASE_WEIGHT * self.scaling @ timely], 1)


def _scaling(sample: Tensor, nuisance: Tensor | None) -> Tensor:
    """A matrix that gives each view about unit length, and shrinks the nuisance's directions."""
    scale = torch.ones(FEATURES)
    for view, weight in _VIEW_WEIGHTS:
        standardise = Standardise(view.stop - view.start)
        standardise.fit(sample[:, view])
        scale[view] = weight * standardise.scale / len(standardise.scale) ** 0.5
    if nuisance is None:
        return scale.diag()
    moves = nuisance * scale
    moves[:, BACKGROUND] = 0
    variances, axes = torch.linalg.eigh(moves.T @ moves / len(moves))
    return scale[:, None] * (axes * (1 + _NUISANCE_WEIGHT * variances).rsqrt()) @ axes.T


def _training_frames(examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
    """Appearances, labels and weights of a few frames from each stay in a stage."""
    frames, labels, weights, extra = [], [], [], []
    for example in examples:
        picked = []
        for stage in np.unique(example.labels[example.labels != UNLABELLED]):
            stay = np.flatnonzero(example.labels == stage)
            count = min(len(stay), _FRAMES_OF_A_STAY)
            picked += list(stay[evenly(len(stay), count)])
            weights += [min(1, _WORTH_OF_A_STAY / count)] * count
        frames.append(example.features.appearance[picked])
        labels += list(example.labels[picked])
        extra += [example.extra] * len(picked)
    weight = np.array(weights, np.float32)
    is_extra = np.array(extra)
    if is_extra.any() and not is_extra.all():  # Extra data must not drown the real.
        weight[is_extra] *= min(1, weight[~is_extra].sum() / weight[is_extra].sum())
    kept = np.random.default_rng(0).permutation(len(weight))[:_MOST_FRAMES]
    return torch.cat(frames)[kept].float(), torch.tensor(labels)[kept], torch.tensor(weight[kept])


def fit_reader(
    examples: Sequence[Example],
    basis: Basis,
    start: FrameReader,
    hidden_groups: Collection[int] = (),
) -> FrameReader:
    """The reader that fits the labels outside the hidden groups, and stays close to `start`."""
    taught = [e for e in examples if e.labelled and e.group not in hidden_groups]
    frames, labels, weights = _training_frames(taught)
    known = start(frames)
    random = torch.Generator().manual_seed(0)
    frames[:, BACKGROUND] += _LIGHT_NOISE * torch.randn(len(frames), 1, generator=random)
    frames[:, BACKGROUND] += _LIGHT_NOISE / 3 * torch.randn(len(frames), 3, generator=random)
    matrix = basis.matrix(hidden_groups)
    inputs = (frames - basis.centre) @ matrix
    stages = start.out_features
    weight = torch.zeros(stages, matrix.shape[1], requires_grad=True)
    bias = torch.zeros(stages, requires_grad=True)

    def loss() -> Tensor:
        logits = known + F.linear(inputs, weight, bias)
        misfit = F.cross_entropy(logits, labels, reduction="none") @ weights
        return (misfit + _PENALTY * (weight.square().sum() + bias.square().sum() / 10)) / len(
            labels
        )

    minimise([weight, bias], loss, iterations=60, tolerance=1e-5)
    reader = FrameReader(stages)
    change = weight.detach() @ matrix.T
    reader.weight.copy_(start.weight + change)
    reader.bias.copy_(start.bias + bias.detach() - change @ basis.centre)
    return reader
