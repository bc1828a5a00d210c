"""Compare the conditions stage by stage, where stages are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from morphogen.ageing.design import Design
from morphogen.ageing.fates import Fate
from morphogen.ageing.results import Specimen, StageOnset
from morphogen.data.timelapse import Array, Dataset
from morphogen.staging.onsets import BEFORE, NOT_REACHED, Onset, onsets_of
from morphogen.stats.intervals import Estimate
from morphogen.stats.survival import Waits


@dataclass(frozen=True)
class Stages:
    """The stages' names, and each sequence's onsets. A sequence without stages has none."""

    names: Sequence[str]
    onsets: Sequence[Sequence[Onset]]

    @classmethod
    def of(cls, dataset: Dataset) -> "Stages":
        """From a dataset's own labels."""
        names = dataset.stage_names
        pairs = zip(dataset.labels, dataset, strict=True)
        return cls(names, [onsets_of(labels, s.times, len(names)) for labels, s in pairs])


def compare_onsets(
    stages: Stages, specimens: Sequence[Specimen], design: Design, groups: Array
) -> list[StageOnset]:
    """Each condition's median onset of each stage but the first, which is where all begin."""
    staged = np.array([bool(onsets) for onsets in stages.onsets])
    staged &= [specimen.fate != Fate.NEVER_STARTED for specimen in specimens]
    compared = []
    for stage, title in list(enumerate(stages.names))[1:]:
        reference = None
        reference_onset = nan
        for name in design.names:
            members = np.flatnonzero(staged & (design.conditions == name)).tolist()
            onsets = [stages.onsets[index][stage] for index in members]
            waits = _waits(onsets, [specimens[index] for index in members])
            by_group = waits.by_group(groups[members])
            median, note = _median(by_group, onsets)
            if name == design.reference:
                reference_onset = median.value
            compared.append(
                StageOnset(
                    title,
                    name,
                    median,
                    later_by=median.value - reference_onset,
                    p_value=by_group.p_value(reference) if reference else nan,
                    groups=len(by_group.times),
                    reached=int(waits.reached.sum()),
                    censored=int((~waits.reached).sum()),
                    note=note,
                )
            )
            reference = reference or by_group
    return compared


def _waits(onsets: Sequence[Onset], specimens: Sequence[Specimen]) -> Waits:
    """A specimen is watched until its recording ends, or it leaves the usual course."""
    times = []
    reached = []
    for onset, specimen in zip(onsets, specimens, strict=True):
        # A skipped stage was reached by the time that a later one was seen.
        known = (onset.time, onset.latest, onset.earliest, specimen.times[0])
        time = next(time for time in known if time is not None)
        reached.append(onset.status != NOT_REACHED and not time > specimen.left_at)
        times.append(np.fmin(time, specimen.left_at))
    return Waits(np.array(times, float), np.array(reached, bool))


def _median(waits: Waits, onsets: Sequence[Onset]) -> tuple[Estimate, str]:
    if not onsets:
        return Estimate(), "no stages: unlabelled, or unlike the model's training data"
    if np.mean([onset.status == BEFORE for onset in onsets]) >= 0.5:
        return Estimate(), "most began before the recording"
    median = waits.median()
    return median, "most did not reach it" if np.isnan(median.value) else ""
