"""Sums over every way to place a sequence's onsets in order.

An onset's place is the index of its first frame: 0 if it came before the recording, and the last
place if it was not reached. Two onsets in one place skip the stage between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from morphogen.data.timelapse import Array
from morphogen.staging.schedules import Schedules

_LOWEST_SCORE = -250.0  # Twice this still has an exponential in double precision.


def padded(rows: Sequence[Tensor], value: float = 0) -> Tensor:
    """Stack tensors whose last axes differ in length."""
    longest = max(row.shape[-1] for row in rows)
    return torch.stack([F.pad(row, (0, longest - row.shape[-1]), value=value) for row in rows])


def log_sums(factors: Sequence[Tensor], skips: Tensor) -> Tensor:
    """The log of the sum, over ordered places, of the product of each onset's factor.

    Each of `factors` is (..., places), and `skips` is the further factor for sharing a place.
    """
    total = torch.zeros(())
    reached = factors[0]
    for factor in factors[1:]:
        so_far = reached.cumsum(-1)
        scale = so_far[..., -1:].detach()
        total = total + scale[..., 0].log()
        reached = torch.addcmul(so_far, skips - 1, reached) * (factor / scale)
    return total + reached.sum(-1).log()


@dataclass(frozen=True)
class Chain:
    """What a batch of N sequences is expected to do. Shorter ones are padded."""

    chances: Tensor  # (N or 1, schedules, onsets, places)
    log_weights: Tensor  # (N, schedules)
    lengths: Tensor

    @classmethod
    def of(cls, schedules: Schedules, shares: Sequence[Array], like: Sequence[float]) -> "Chain":
        """`like` has, for each sequence, the length of the recordings that it is like."""
        same = all(own.shape == shares[0].shape and (own == shares[0]).all() for own in shares)
        chances = padded(
            [schedules.chances(own) for own in (shares[:1] if same else shares)]
        ).double()
        in_order = log_sums(chances.unbind(2), torch.ones(()))
        weights = torch.stack([schedules.weights(length) for length in like])
        return cls(chances, weights.log() - in_order, torch.tensor([len(own) for own in shares]))

    @property
    def places(self) -> Tensor:
        return torch.arange(self.chances.shape[-1])

    @property
    def inside(self) -> Tensor:
        """(N, 1, places): whether a place lies between two of a sequence's frames."""
        return ((self.places > 0) & (self.places < self.lengths[:, None]))[:, None]

    def restricted(self, scores: Tensor, ranges: Tensor) -> Tensor:
        """Scores (N, onsets, places) that allow only the places in `ranges` (N, onsets, 2)."""
        allowed = (self.places >= ranges[..., :1]) & (self.places <= ranges[..., 1:])
        return scores.masked_fill(~allowed, -torch.inf)

    def log_total(self, scores: Tensor, skip: Tensor) -> Tensor:
        """(N,): the log of the sum over schedules and places, each weighed by its scores."""
        best = scores.amax(2, keepdim=True).detach()
        relative = (scores - best).double()
        # The floor raises a score's value but keeps its gradient, which is its place's chance.
        lift = (_LOWEST_SCORE - relative).clamp(min=0).nan_to_num(posinf=0).detach()
        factors = (relative + lift).exp()
        onsets = zip(self.chances.unbind(2), factors.unbind(1), strict=True)
        skips = torch.where(self.inside, skip.double(), 1)
        sums = log_sums([chance * factor[:, None] for chance, factor in onsets], skips)
        return (sums + self.log_weights).logsumexp(1) + best.sum((1, 2))

    @torch.enable_grad()
    def posterior(self, scores: Tensor, skip: Tensor) -> Tensor:
        """(N, onsets, places): the chance of each place, which is the log total's gradient."""
        scores = scores.detach().requires_grad_()
        return torch.autograd.grad(self.log_total(scores, skip.detach()).sum(), scores)[0]
