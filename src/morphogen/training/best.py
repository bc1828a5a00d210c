"""A run's best state so far, to which it goes back when it degrades."""

import copy
import logging
from collections.abc import Mapping

from torch import Tensor, nn

from morphogen.training import cluster
from morphogen.training.checkpoint import State, prefixed, under
from morphogen.training.job import Moment, Review
from morphogen.training.stepper import Stepper

_PARTS = 16  # Of the budget. Every other one starts with a review, and each one after a bad one.
_FIRST_STEP = 100  # Before it, the averages say little.
# The quick score is noisy. These are its ratios to the lowest so far.
_AS_GOOD = 1.1  # Later weights win such a near tie.
_CLEARLY_WORSE = 1.5
_BAD_REVIEWS = 2  # In a row. Adversarial training often recovers from one by itself.
_SLOWING = 0.5  # Of the learning rates, at each setback. The same rates could fail the same way.
log = logging.getLogger(__name__)


class Best:
    """Every process keeps its own copy. The first one scores, so that all decide alike."""

    def __init__(self, stepper: Stepper, state: State, review: Review | None) -> None:
        self.stepper = stepper
        self.state = state
        self.review = review
        self.averages: nn.ModuleDict | None = None
        self.networks: dict[str, Tensor] = {}

    def to_tensors(self) -> dict[str, Tensor]:
        if self.averages is None:
            return {}
        averages = prefixed("best", self.averages.state_dict())
        return averages | prefixed("best_networks", self.networks)

    def restore(self, tensors: Mapping[str, Tensor], moment: Moment) -> None:
        self.stepper.rate_factor = _SLOWING**self.state.setbacks
        if self.review is None or self.state.best_score is None:
            return
        self.averages = copy.deepcopy(self.stepper.averages)
        self.averages.load_state_dict(under("best", tensors))
        self.networks = under("best_networks", tensors)
        if self.networks:
            return
        # Version 1 kept only averages, and could choose them before all their layers had trained.
        if self.review.may_be_best(moment):
            self.networks = _copied(self.stepper.job.networks) | _copied(self.averages)
            self.state.best_score = self._score(self.averages)
        else:
            self.averages = None
            self.state.best_score = None

    def review_if_due(self, moment: Moment) -> None:
        """Keep the weights if they are the best, or go back to those if they stay clearly worse."""
        state = self.state
        part = int(moment.progress * _PARTS)
        if self.review is None or part == state.reviewed:
            return
        due = part // 2 != state.reviewed // 2 or state.bad_reviews
        state.reviewed = part
        if not (due and moment.step >= _FIRST_STEP and self.review.may_be_best(moment)):
            return
        state.bad_reviews = state.bad_reviews + 1 if self._reviews_badly() else 0
        if state.bad_reviews >= _BAD_REVIEWS:
            self._go_back("Training got worse, so it goes on more gently from step %d's weights.")

    def conclude(self) -> None:
        """End on the last weights, unless they are clearly worse than the best."""
        if self.averages is None:
            return
        if self._reviews_badly():
            self._go_back("Training got worse late, so step %d's weights are used.")

    def _reviews_badly(self) -> bool:
        state = self.state
        score = self._score(self.stepper.averages)
        state.curves.append({"step": state.step, "review": round(score, 2)})
        lowest = score if state.best_score is None else min(score, state.best_score)
        state.best_score = lowest
        if score <= _AS_GOOD * lowest:
            state.best_step = state.step
            self.averages = copy.deepcopy(self.stepper.averages)
            self.networks = _copied(self.stepper.job.networks)
        return score > _CLEARLY_WORSE * lowest

    def _score(self, averages: nn.ModuleDict) -> float:
        assert self.review
        score = self.review.score(averages) if cluster.rank() == 0 else 0.0
        return max(0.0, cluster.from_first(score))

    def _go_back(self, message: str) -> None:
        assert self.averages is not None
        self.stepper.job.networks.load_state_dict(self.networks)
        self.stepper.averages.load_state_dict(self.averages.state_dict())
        self.stepper.forget_gradients()
        self.state.bad_reviews = 0
        self.state.setbacks += 1
        self.stepper.rate_factor = _SLOWING**self.state.setbacks
        if cluster.rank() == 0:
            log.warning(message, self.state.best_step)


def _copied(network: nn.Module) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}
