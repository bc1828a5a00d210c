"""The one training loop."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from torch import nn

from morphogen.errors import require
from morphogen.training import cluster
from morphogen.training.best import Best
from morphogen.training.budget import Budget
from morphogen.training.checkpoint import (
    CHECKPOINT,
    State,
    load_checkpoint,
    restore,
    save_checkpoint,
)
from morphogen.training.device import Runtime
from morphogen.training.job import Job, Moment, Review
from morphogen.training.monitor import Monitor
from morphogen.training.stepper import Stepper
from morphogen.training.stopping import stop_requests

CHECKPOINT_SECONDS = 45.0
_REPORT_SECONDS = 0.5
_FIRST_RESERVE_SECONDS = 3.0  # For the last save, until one has been timed.
_MOST_SKIPPED = 20
log = logging.getLogger(__name__)

Export = Callable[[nn.ModuleDict, State], None]


def fit(
    job: Job,
    runtime: Runtime,
    budget: Budget,
    seed: int,
    folder: Path | None = None,
    export: Export | None = None,
    title: str = "Training",
    closing_seconds: float = 0.0,
    review: Review | None = None,
) -> tuple[nn.ModuleDict, State]:
    """Train until the budget is spent.

    Args:
        folder: Where it resumes from, logs and checkpoints.
        export: Called after each checkpoint, with the best averages so far or the final ones.
        closing_seconds: How much of the budget to leave for what the caller does afterwards.
        review: Lets a run that degrades go back to its best state.

    Returns:
        The averaged networks, and how far training came.

    Raises:
        MorphogenError: Training diverged, or the checkpoint is damaged.
        KeyboardInterrupt: It was asked to stop, and has saved its state.
    """
    stepper = Stepper(job, runtime, seed)
    best = _resumed(stepper, folder, budget, review)
    state = best.state
    start = replace(state)
    writes_to = folder if cluster.rank() == 0 else None
    reserve = _FIRST_RESERVE_SECONDS if folder else 0.0
    began = saved = reported = time.monotonic()

    def save(final: bool = False) -> None:
        state.skipped_updates = start.skipped_updates + int(stepper.skipped)
        if writes_to:
            # First, since the rest can be made again from it, and a scheduler waits only briefly.
            save_checkpoint(writes_to, stepper, state, best.to_tensors())
            if export:
                export(stepper.averages if final or best.averages is None else best.averages, state)

    with stop_requests() as stop, Monitor(title, writes_to, state) as monitor:
        while True:
            now = time.monotonic()
            state.seconds = start.seconds + now - budget.started
            state.training_seconds = start.training_seconds + now - began
            progress, stopping = cluster.from_first(
                (budget.progress(state, reserve + closing_seconds), stop.is_set())
            )
            if progress >= 1 or stopping:
                break
            moment = Moment(state.step, progress)
            best.review_if_due(moment)
            logged = stepper.step(moment)
            state.step += 1
            after = time.monotonic()
            if after - reported > _REPORT_SECONDS or state.step == 1:
                monitor.report(state, progress, logged)
                reported = after
                _require_stable(int(stepper.skipped), state.step)
            after_next_step = after + (after - now)
            if after_next_step - saved > CHECKPOINT_SECONDS and not budget.is_spent(state):
                save()
                saved = after
                reserve = _FIRST_RESERVE_SECONDS / 2 + 2 * (time.monotonic() - after)
        _require_stable(int(stepper.skipped), state.step)
        finished = progress >= 1
        if finished:
            best.conclude()
            if not budget.steps:
                state.completed_minutes = max(state.completed_minutes, budget.minutes)
        save(final=finished)
    if not finished:
        raise KeyboardInterrupt
    if state.skipped_updates:
        log.warning("%d updates were not finite and were skipped.", state.skipped_updates)
    return stepper.averages, state


def _resumed(stepper: Stepper, folder: Path | None, budget: Budget, review: Review | None) -> Best:
    if folder is None:
        return Best(stepper, State(), review)
    tensors, state = load_checkpoint(folder)
    best = Best(stepper, state, review)
    if tensors:
        restore(stepper, tensors, folder / CHECKPOINT)
        best.restore(tensors, Moment(state.step, budget.progress(state, 0)))
        log.info("Resuming at step %d", state.step)
    return best


def _require_stable(skipped: int, steps: int) -> None:
    require(
        skipped <= max(_MOST_SKIPPED, steps // 100),
        f"Training diverged: {skipped} updates were not finite. The last checkpoint is intact. "
        "Start a new run with another --seed.",
    )
