"""One sequence's result, and the flags for what ordered stages would hide."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import softmax

from morphogen.data.timelapse import UNLABELLED, Array, Dataset, TimeLapse
from morphogen.notebook import Displayed
from morphogen.staging.decoding import viterbi
from morphogen.staging.manifest import StageManifest
from morphogen.staging.onsets import Onset, first_times

_ARREST = 1.5  # Times the stay that nearly all specimens kept within.
_LONGEST_SHARE = 0.6  # Any longer, and no stay could count as an arrest.


@dataclass(frozen=True, eq=False, repr=False)
class Staged(Displayed):
    """One sequence's stages.

    Attributes:
        sequence: The time-lapse.
        stage_names: The model's stages, in order.
        stages: Each frame's position in those, or -1 for no answer. `names` has them as text.
        confidence: The chance that each answer is right, or NaN.
        single_frame: The likeliest stage of each picture by itself.
        flags: What the user should know, such as "unlike the training data".
        onsets: One for each stage, or none if the sequence has no answer.
        distance: From the training data. Above 1 there is no answer. None in version 1.
        trained_on: Whether the model learnt from this specimen's group. None in version 1.
    """

    sequence: TimeLapse = field(repr=False)
    stage_names: Sequence[str]
    stages: Array
    confidence: Array
    single_frame: Array
    flags: list[str]
    onsets: list[Onset]
    distance: float | None = None
    trained_on: bool | None = None

    @classmethod
    def blank(
        cls, sequence: TimeLapse, names: Sequence[str], why: str, distance: float
    ) -> "Staged":
        none = np.full(len(sequence), UNLABELLED)
        return cls(sequence, names, none, none * np.nan, none, [why], [], distance, False)

    @property
    def familiar(self) -> bool | None:
        return None if self.distance is None else self.distance <= 1

    @property
    def names(self) -> list[str]:
        """Each frame's stage, or "" for no answer."""
        return ["" if stage == UNLABELLED else self.stage_names[stage] for stage in self.stages]


def course_flags(logits: Array, times: Array, timed: bool, model: StageManifest) -> list[str]:
    """From the pictures alone, since ordering pulls towards a normal course."""
    count = len(model.stage_names)
    expected = softmax(logits, 1) @ np.arange(count)
    steady = median_filter(expected, max(3, len(expected) // 20), mode="nearest")
    deepest_fall = (np.maximum.accumulate(steady) - steady).max()
    if deepest_fall > _tolerated_fall(count):
        return ["out of order"]
    path = viterbi(logits)
    last = path[-1]
    stay = times[-1] - times[path == last][0]
    if timed and model.longest_hours:
        usual = model.longest_stay[last]
    else:
        share = model.longest_share[last]
        usual = share and min(_LONGEST_SHARE, share) * np.ptp(times)
    if usual and len(times) > 2 and stay > _ARREST * usual:
        return [f"arrested at {model.stage_names[last]}"]
    return []


def _tolerated_fall(stage_count: int) -> float:
    """Neighbouring stages are easily confused. With only two or three, one step is a real fall."""
    return 0.6 if stage_count < 4 else max(1.4, stage_count / 4)


def longest_stays(dataset: Dataset, as_shares: bool) -> list[float | None]:
    """For each stage, how long nearly all specimens that went on took to leave it."""
    stays: list[list[float]] = [[] for _ in dataset.stage_names]
    for sequence, labels in zip(dataset, dataset.labels, strict=True):
        unit = np.ptp(sequence.times) if as_shares else 1
        for (stage, start), (_, end) in pairwise(first_times(labels, sequence.times).items()):
            stays[stage].append((end - start) / unit)
    return [float(np.quantile(own, 0.95)) if own else None for own in stays]
