"""The one training loop."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from torch import nn

from morphogen.errors import require
from morphogen.training import cluster
from morphogen.training.budget import Budget
from morphogen.training.checkpoint import State, restore, save_checkpoint, saved_state
from morphogen.training.device import Runtime
from morphogen.training.job import Job, Moment
from morphogen.training.monitor import Monitor
from morphogen.training.stepper import Stepper

CHECKPOINT_SECONDS = 45.0
_REPORT_SECONDS = 0.5
_MOST_SKIPPED = 20
_REVIEWS, _FIRST_REVIEW = 8, 100
_CLEARLY_WORSE = 1.5  # The quick score is noisy, and later weights win a near tie.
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
    review: Callable[[nn.ModuleDict], float] | None = None,
) -> tuple[nn.ModuleDict, State]:
    """Train until the budget is spent, and return the averaged networks.

    With a `folder`, it resumes from there, and logs, checkpoints and calls `export` as it goes.
    `closing_seconds` of the budget are left for what the caller does afterwards. `review`
    scores the averages (lower is better), so that a run that degrades can end on earlier ones.
    """
    stepper, state = Stepper(job, runtime, seed), saved_state(folder) if folder else State()
    if folder and state.step:
        restore(folder, stepper)
        log.info("Resuming at step %d", state.step)
    writes = folder is not None and cluster.rank() == 0
    earlier, skipped_earlier, trained_earlier = (
        state.seconds,
        state.skipped_updates,
        state.training_seconds,
    )
    began = saved = reported = time.monotonic()
    reserve, progress = 3.0 if folder else 0.0, 0.0

    def save(averages: nn.ModuleDict = stepper.averages) -> None:
        state.skipped_updates = skipped_earlier + int(stepper.skipped)
        if folder and writes:
            # The model first: a checkpoint that says "finished" promises that it is there.
            if export:
                export(averages, state)
            save_checkpoint(folder, stepper, state)

    with ExitStack() as stack:
        stop = stack.enter_context(_stop_requests())
        monitor = stack.enter_context(Monitor(title, folder if writes else None, state))
        while True:
            now = time.monotonic()
            state.seconds = earlier + now - budget.started
            state.training_seconds = trained_earlier + now - began
            progress, stopping = cluster.from_first(
                (budget.progress(state, reserve + closing_seconds), stop.is_set())
            )
            if progress >= 1 or stopping:
                break
            if review and int(progress * _REVIEWS) != state.reviewed:
                state.reviewed = int(progress * _REVIEWS)
                if progress >= 0.25 and state.step >= _FIRST_REVIEW and cluster.rank() == 0:
                    score = review(stepper.averages)
                    if state.best_score is None or score < state.best_score:
                        state.best_score, state.best_step = score, state.step
                        stepper.best.load_state_dict(stepper.averages.state_dict())
            logged = stepper.step(Moment(state.step, progress))
            state.step += 1
            after = time.monotonic()
            if after - reported > _REPORT_SECONDS or state.step == 1:
                monitor.report(state, progress, logged)
                reported = after
                _require_stable(int(stepper.skipped), state.step)
            if after - saved + (after - now) > CHECKPOINT_SECONDS:
                save()
                saved, reserve = after, 1.5 + 2 * (time.monotonic() - after)
        _require_stable(int(stepper.skipped), state.step)
        if progress >= 1 and not budget.steps:
            state.completed_minutes = budget.minutes
        result = stepper.averages
        best = state.best_score if progress >= 1 and cluster.rank() == 0 else None
        if review and best and review(result) > _CLEARLY_WORSE * best:
            log.warning("Training got worse late, so step %d's weights are used.", state.best_step)
            result = stepper.best
        save(result)
    if stopping and progress < 1:
        raise KeyboardInterrupt
    if state.skipped_updates:
        log.warning("%d updates were not finite and were skipped.", state.skipped_updates)
    return result, state


def _require_stable(skipped: int, steps: int) -> None:
    require(
        skipped <= max(_MOST_SKIPPED, steps // 100),
        f"Training diverged: {skipped} updates were not finite. The last checkpoint is intact. "
        "Start a new run with another --seed.",
    )


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Let Ctrl-C and a scheduler's SIGTERM end the loop between steps; a second, at once."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, request) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
