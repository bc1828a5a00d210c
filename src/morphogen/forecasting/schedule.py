"""At which times each sequence gets new frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require
from morphogen.forecasting.clock import Clock
from morphogen.synthesis.run import Run

MOST_HOURS = 1000
# Unasked, a future has at most this many frames. A densely filmed set gets longer steps.
_MOST_USUAL_FRAMES = 30
_BEYOND_THE_SPAN = 0.1  # The share of the trained span by which a time may lie past it.
_SAME_TIME = 1e-3  # Of a usual step: a time typed with a few digits still finds its frame.


@dataclass(frozen=True)
class Horizon:
    """The times that a run knows, in users' time."""

    first: float
    usual_end: float
    last: float
    step: float

    @classmethod
    def of(cls, run: Run, clock: Clock) -> "Horizon":
        first, last = map(clock.from_run, run.span)
        times = (first, clock.from_run(run.usual_end), last, run.usual_step * clock.run_unit)
        # A run keeps its times in single precision, and hour 24 should not become 23.999999.
        return cls(*(float(f"{time:.6g}") for time in times))

    @property
    def limit(self) -> float:
        return self.last + max(self.step, _BEYOND_THE_SPAN * (self.last - self.first))

    @property
    def tolerance(self) -> float:
        return _SAME_TIME * self.step


@dataclass(frozen=True)
class Schedule:
    """The times to make for one sequence, or None if it is left out. `note` says what is amiss."""

    times: Array | None
    note: str = ""


def checked_hours(hours: Sequence[float], horizon: Horizon, clock: Clock) -> Array:
    """The hours in rising order, each once.

    Raises:
        MorphogenError: The run can say nothing about them.
    """
    if not len(hours):
        return np.empty(0)
    require(
        clock.timed,
        "Neither the run nor the data has times, so --hours needs --interval, the hours between "
        "frames. With --interval 1, --hours counts frames.",
    )
    asked = np.unique(np.asarray(hours, float))
    require(np.isfinite(asked).all(), "--hours takes finite numbers.")
    require(len(asked) <= MOST_HOURS, f"--hours takes at most {MOST_HOURS:,} times.")
    if asked[-1] > horizon.limit:
        raise MorphogenError(
            f"The run learnt hours {horizon.first:g} to {horizon.last:g}, so it cannot foresee "
            f"hour {asked[-1]:g}. Ask for at most hour {horizon.limit:.4g}."
        )
    return asked


def schedules(
    recordings: Sequence[Array], hours: Array, horizon: Horizon, clock: Clock
) -> list[Schedule]:
    """A schedule for each sequence, given the times at which it was recorded.

    Raises:
        MorphogenError: Not one frame would be made.
    """
    planned = [_schedule(real, hours, horizon, clock) for real in recordings]
    if any(plan.times is not None and len(plan.times) for plan in planned):
        return planned
    if len(hours):
        raise MorphogenError(
            "There is nothing to forecast: each of --hours is either recorded already, or lies "
            "before a sequence's first frame."
        )
    raise MorphogenError(
        f"There is nothing to forecast: every sequence already reaches {clock.say(horizon.last)}, "
        "where the run's training data ends. Fill gaps with --hours, or test the run with --check."
    )


def _schedule(real: Array, hours: Array, horizon: Horizon, clock: Clock) -> Schedule:
    """For a sequence recorded at the times `real`: the `hours` it lacks, or else its future."""
    if not len(hours):
        return _to_the_end(float(real[-1]), horizon, clock)
    too_early = hours < real[0] - horizon.tolerance
    recorded = np.abs(hours[:, None] - real).min(1) <= horizon.tolerance
    note = ""
    if too_early.any():
        note = f"It begins at {clock.say(real[0])}, and nothing is made for earlier hours."
    return Schedule(None if too_early.all() else hours[~too_early & ~recorded], note)


def _to_the_end(now: float, horizon: Horizon, clock: Clock) -> Schedule:
    """To the usual end, or for a specimen that has outlasted it, as far as the run was trained."""
    for end in (horizon.usual_end, horizon.last):
        steps = round((end - now) / horizon.step)
        if steps < 1:
            continue
        stride = math.ceil(steps / _MOST_USUAL_FRAMES)
        # Counted back from the end, so that specimens share their times and can be compared.
        times = end - horizon.step * np.arange(0, steps, stride)[::-1]
        if not clock.timed:
            times = np.unique(np.floor(times + 0.5))
        return Schedule(times[times > now].round(9))
    last = clock.say(horizon.last)
    return Schedule(None, f"It already reaches the end of what the run learnt, {last}.")
