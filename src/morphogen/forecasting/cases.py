"""Which sequences a check uses, and where it cuts them."""

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.errors import require
from morphogen.forecasting.baselines import Case
from morphogen.forecasting.forecaster import Forecaster
from morphogen.forecasting.schedule import Horizon
from morphogen.synthesis.provenance import seen

MOST_CASES = 40
_SHOWN_SHARE = 0.4  # Of the usual duration.
_SCORED_FRAMES = 3


def choose_cases(forecaster: Forecaster, hours: Array) -> tuple[list[Case], list[str]]:
    """Sequences that the run has not seen, and notes on those that were passed over.

    Raises:
        MorphogenError: None is left, or there is no other group to find look-alikes in.
    """
    dataset = forecaster.dataset
    unseen = np.flatnonzero(~seen(dataset, forecaster.run.manifest.trained_on))
    require(
        len(unseen),
        "The run was trained on all of these specimens, so its skill on them would flatter it. "
        "Give --check complete sequences that were kept out of training.",
    )
    require(
        len(set(dataset.groups)) > 1,
        "--check compares with look-alikes from other groups, and the data has only one.",
    )
    cuts = (_cut(int(i), forecaster.times_of(i), hours, forecaster.horizon) for i in unseen)
    cases = [case for case in cuts if case]
    needs = "a frame before the first of --hours, and one at any of them"
    if not len(hours):
        needs = (
            f"frames both up to and after {forecaster.clock.say(_usual_cut(forecaster.horizon))}"
        )
    require(cases, f"--check needs complete sequences. No unseen one has {needs}.")

    notes = []
    if len(unseen) < len(dataset):
        trained_on = len(dataset) - len(unseen)
        notes.append(f"The run has seen {trained_on} sequences, which serve only as look-alikes.")
    if len(cases) < len(unseen):
        notes.append(f"{len(unseen) - len(cases)} sequences lack {needs}, and were not checked.")
    if len(cases) > MOST_CASES:
        notes.append(f"{MOST_CASES} of the {len(cases):,} suitable sequences were drawn at random.")
        drawn = np.random.default_rng(0).permutation(len(cases))[:MOST_CASES]
        cases = [cases[position] for position in np.sort(drawn)]
    return cases, notes


def _usual_cut(horizon: Horizon) -> float:
    """One time for all: a share of each one's own length would give away when it ends."""
    return horizon.first + _SHOWN_SHARE * (horizon.usual_end - horizon.first)


def _cut(index: int, times: Array, hours: Array, horizon: Horizon) -> Case | None:
    near = horizon.step / 2
    if len(hours):
        gaps = np.abs(times - hours[:, None])
        scored = np.unique(gaps.argmin(1)[gaps.min(1) <= near])
        shown = min([int((times < hours[0] - horizon.tolerance).sum()), *scored])
    else:
        shown = int((times <= _usual_cut(horizon)).sum())
        hidden = int((times <= horizon.usual_end + near).sum()) - shown
        ahead = np.ceil(np.arange(1, _SCORED_FRAMES + 1) * hidden / _SCORED_FRAMES).astype(int)
        scored = shown - 1 + np.unique(ahead[ahead > 0])
    return Case(index, int(shown), scored) if shown and len(scored) else None
