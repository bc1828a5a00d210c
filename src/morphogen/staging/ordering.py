"""From single frames to onsets: a conditional random field over their places.

A place scores by how well the frames before and after it fit their stages, and by how suddenly the
specimen changes there. How much each counts is learnt from sequences that the reader did not see.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import Array, evenly
from morphogen.staging.chain import Chain, padded
from morphogen.staging.cohorts import Window, progress_of
from morphogen.staging.minimising import minimise
from morphogen.staging.schedules import Schedules, chosen_for_schedules, schedule_of, shares_of

# What is assumed before any label: weights of the change of pixels, of appearance, of lasting
# appearance, and of pixels one frame earlier and one later; and the factor for skipping a stage.
_USUAL_CHANGE_WEIGHTS = torch.tensor([1.5, 1.0, 1.5, 0.0, 0.0])
_USUAL_SKIP = 0.1
_TUNING_FRAMES = 4000  # Enough for a few parameters, and quick.
_FEWEST_TUNED = 8


@dataclass(frozen=True, eq=False)
class Reading:
    """A sequence with its frames' logits, and perhaps what is known of its onsets."""

    times: Array
    change: Tensor
    logits: Tensor
    cohort: Hashable = None  # Equal for sequences that were treated alike.
    ranges: Array | None = None  # (onsets, 2): the lowest and highest place of each.
    group: int = -1
    window: Window = field(default_factory=Window)
    blank: Array | None = None  # Frames that get no answer.

    def without(self, frames: Array) -> "Reading":
        """The same, but the marked frames say nothing and get no answer."""
        marked = torch.from_numpy(frames)[:, None]
        logits = self.logits.masked_fill(marked, 0)
        change = self.change.masked_fill(marked | marked.roll(1), 0)
        return replace(self, logits=logits, change=change, blank=frames)

    @property
    def shares(self) -> Array:
        return self.window.start + self.window.span * shares_of(self.times)

    @property
    def progress(self) -> Array:
        return progress_of(self.logits, shares_of(self.times))


@dataclass(frozen=True)
class Batch:
    chain: Chain
    later: Tensor  # (N, onsets, places): how much the frames from a place on favour its stage.
    frames_later: Tensor  # (N, 1, places): how many those are.
    change: Tensor  # (N, cues, places)
    ranges: Tensor

    @classmethod
    def of(cls, schedules: Schedules, readings: Sequence[Reading]) -> "Batch":
        like = [reading.window.like or len(reading.times) for reading in readings]
        chain = Chain.of(schedules, [reading.shares for reading in readings], like)
        steps = F.pad(padded([reading.logits.diff(dim=1).T for reading in readings]), (0, 1))
        change = F.pad(padded([reading.change.T for reading in readings]), (0, 1))
        pixels = change[:, :1]
        anywhere = [np.tile([0, len(r.times)], (steps.shape[1], 1)) for r in readings]
        ranges = [
            a if r.ranges is None else r.ranges for a, r in zip(anywhere, readings, strict=True)
        ]
        return cls(
            chain,
            steps.flip(2).cumsum(2).flip(2),
            (chain.lengths[:, None] - chain.places).clamp(min=0)[:, None],
            torch.cat([change, pixels.roll(1, 2), pixels.roll(-1, 2)], 1),
            torch.from_numpy(np.stack(ranges)),
        )


class Ordering(nn.Module):
    """Every parameter is 0 at its usual value, and 1 a plausible step away from it."""

    usual_trust: Tensor

    def __init__(self, schedules: Schedules) -> None:
        super().__init__()
        onsets = schedules.shares.shape[1]
        self.schedules = schedules
        frames_per_stage = schedules.lengths.median() / (onsets + 1)
        # The more frames a stage lasts, the more each repeats its neighbours.
        self.register_buffer("usual_trust", 0.7 * frames_per_stage.clamp(min=1) ** -0.85)
        self.trust = nn.Parameter(torch.zeros(1))
        self.onset_trust = nn.Parameter(torch.zeros(onsets, 1))
        self.onset_bias = nn.Parameter(torch.zeros(onsets, 1))
        self.change = nn.Parameter(torch.zeros(len(_USUAL_CHANGE_WEIGHTS)))
        self.onset_suddenness = nn.Parameter(torch.zeros(onsets, 1))
        self.skipping = nn.Parameter(torch.zeros(1))
        self.requires_grad_(False)

    @property
    def skip(self) -> Tensor:
        return torch.sigmoid(np.log(_USUAL_SKIP) + 1.5 * self.skipping).clamp(min=1e-6)

    def scores(self, batch: Batch) -> Tensor:
        return self._fit(batch) + self._suddenness(batch)

    def _fit(self, batch: Batch) -> Tensor:
        trust = self.usual_trust * (self.trust + 0.4 * self.onset_trust).exp()
        return trust * (batch.later + 0.5 * self.onset_bias * batch.frames_later)

    def _suddenness(self, batch: Batch) -> Tensor:
        cue = ((_USUAL_CHANGE_WEIGHTS + self.change) @ batch.change)[:, None]
        inside = batch.chain.inside
        sudden = ((0.3 * self.onset_suddenness).exp() * cue).masked_fill(~inside, -1e4)
        # Change says where an onset is, not whether there is one, so its mean factor is made 1.
        mean = sudden.logsumexp(2, keepdim=True) - inside.sum(2, keepdim=True).clamp(min=1).log()
        return torch.where(inside, sudden - mean, 0)

    def posterior(self, batch: Batch) -> Tensor:
        """(N, onsets, places): the chance of each place, given the ranges that are known."""
        scores = batch.chain.restricted(self.scores(batch), batch.ranges)
        return batch.chain.posterior(scores, self.skip)

    def surprise(self, batch: Batch) -> Tensor:
        """Minus the log of the chance that it gives to the known ranges."""
        scores = self.scores(batch)
        right = batch.chain.log_total(batch.chain.restricted(scores, batch.ranges), self.skip)
        return (batch.chain.log_total(scores, self.skip) - right).sum()


def fit_ordering(
    readings: Sequence[Reading], unseen: bool, most_schedules: int
) -> tuple[Ordering, Batch | None]:
    """An ordering for labelled readings, and the batch that it was tuned on.

    It is tuned only if their logits come from readers that had them `unseen`.
    """
    all_lengths = [len(reading.times) for reading in readings]
    kept = [readings[i] for i in chosen_for_schedules(all_lengths, most_schedules)]
    shares = [schedule_of(np.asarray(r.ranges), r.times) for r in kept]
    lengths = torch.tensor([len(reading.times) for reading in kept])
    progress = torch.from_numpy(np.stack([reading.progress for reading in kept]))
    ordering = Ordering(Schedules(torch.from_numpy(np.stack(shares)), lengths, progress))
    if not unseen:
        return ordering, None
    affordable = _TUNING_FRAMES // max(all_lengths)
    count = min(len(readings), max(_FEWEST_TUNED, affordable))
    tuned = [readings[i] for i in evenly(len(readings), count)]
    batch = Batch.of(ordering.schedules, tuned)
    own = torch.tensor([[one.group == other.group for other in kept] for one in tuned])
    log_weights = batch.chain.log_weights.clone()
    log_weights[:, : len(kept)][own] = -torch.inf  # No specimen is helped by its own schedule.
    batch = replace(batch, chain=replace(batch.chain, log_weights=log_weights))
    parameters = list(ordering.requires_grad_(True).parameters())

    def loss() -> Tensor:
        oddness = torch.cat([parameter.flatten() for parameter in parameters]).square().sum() / 2
        return (ordering.surprise(batch) + oddness) / count

    minimise(parameters, loss, iterations=20, tolerance=1e-3)
    return ordering.requires_grad_(False), batch
