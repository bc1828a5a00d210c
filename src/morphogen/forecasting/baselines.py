"""Forecasts that need no training, made from the DATA that is being checked."""

from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import Array, evenly
from morphogen.forecasting.forecaster import Forecaster

BASELINES = ("last frame", "look-alikes", "their change")
_LOOK_ALIKES = 8
_MOST_SEARCHED = 256  # Sequences among which look-alikes are sought.
_FRAMES_COMPARED = 4
_COMPARED_AT_ONCE = 32


@dataclass(frozen=True)
class Case:
    """A real sequence whose end is hidden."""

    index: int
    shown: int  # How many of its frames.
    scored: Array  # The positions of the hidden frames that are scored.


@dataclass(frozen=True)
class Guess:
    """Samples of the scored frames."""

    frames: Array  # (S, T, H, W, C), uint8
    stages: Array  # (S, T): positions among the stage names, or NaN.


def stage_numbers(forecaster: Forecaster, stages: list[str]) -> Array:
    names = list(forecaster.stage_names)
    return np.array([names.index(stage) if stage else np.nan for stage in stages])


def recorded(forecaster: Forecaster, index: int, positions: Array) -> Guess:
    """Frames of a real sequence, as one sample."""
    dataset = forecaster.dataset
    stages = stage_numbers(forecaster, forecaster.stages_of(index))
    return Guess(dataset.take(dataset.starts[index] + positions)[None], stages[None, positions])


def baselines(forecaster: Forecaster, case: Case) -> dict[str, Guess]:
    """The last frame again; what look-alikes became; and the last frame plus their change."""
    times = forecaster.times_of(case.index)
    last_shown = case.shown - 1
    now = recorded(forecaster, case.index, np.full(len(case.scored), last_shown))
    wanted = times[[last_shown, *case.scored]]
    alike = [
        recorded(forecaster, index, _nearest(forecaster.times_of(index), wanted))
        for index in look_alikes(forecaster, case)
    ]
    frames = np.concatenate([one.frames for one in alike]).astype(np.int16)
    stages = np.concatenate([one.stages for one in alike])
    changed = now.frames + frames[:, 1:] - frames[:, :1]
    advanced = now.stages + stages[:, 1:] - stages[:, :1]
    guesses = [
        now,
        Guess(frames[:, 1:].astype(np.uint8), stages[:, 1:]),
        Guess(
            changed.clip(0, 255).astype(np.uint8),
            advanced.clip(0, len(forecaster.stage_names) - 1),
        ),
    ]
    return dict(zip(BASELINES, guesses, strict=True))


def look_alikes(forecaster: Forecaster, case: Case) -> Array:
    """The sequences of other groups that looked most like this one while it was shown."""
    dataset = forecaster.dataset
    times = forecaster.times_of(case.index)
    others = np.flatnonzero(dataset.groups != dataset.groups[case.index])
    others = others[evenly(len(others), min(len(others), _MOST_SEARCHED))]
    # A sequence that ends sooner would stand in with an earlier frame.
    ends = np.array([forecaster.times_of(index)[-1] for index in others])
    long_enough = ends >= times[case.scored[-1]] - forecaster.horizon.step / 2
    if long_enough.sum() > 1:
        others = others[long_enough]

    positions = evenly(case.shown, min(case.shown, _FRAMES_COMPARED))
    own = dataset.take(dataset.starts[case.index] + positions).astype(np.float32)
    rows = np.array(
        [dataset.starts[i] + _nearest(forecaster.times_of(i), times[positions]) for i in others]
    )
    gaps = [
        np.square(dataset.take(rows[first : first + _COMPARED_AT_ONCE]) - own).mean((1, 2, 3, 4))
        for first in range(0, len(rows), _COMPARED_AT_ONCE)
    ]
    return others[np.concatenate(gaps).argsort()[:_LOOK_ALIKES]]


def _nearest(times: Array, wanted: Array) -> Array:
    return np.abs(times - wanted[:, None]).argmin(1)
