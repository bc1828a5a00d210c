"""From features to the answer: specimens' tempos, and conditions' with their intervals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import nan

import numpy as np

from morphogen.ageing import wording
from morphogen.ageing.cautions import cautions
from morphogen.ageing.course import Track
from morphogen.ageing.design import Design
from morphogen.ageing.fates import ABNORMAL, Fate
from morphogen.ageing.measuring import Measured
from morphogen.ageing.onsets import Stages, compare_onsets
from morphogen.ageing.results import Condition, Specimen, Tempo
from morphogen.ageing.scoring import Score, score
from morphogen.data.timelapse import Array, Dataset, TimeLapse
from morphogen.stats.intervals import Estimate, difference_over_groups, mean_over_groups


def analyse(dataset: Dataset, measured: Measured, design: Design, stages: Stages | None) -> Tempo:
    """Compare the conditions of a dataset whose frames have been measured.

    Raises:
        MorphogenError: No reference specimen has enough frames to learn from.
    """
    tracks = [Track(f, s.times) for f, s in zip(measured.features, dataset, strict=True)]
    reference = design.conditions == design.reference
    groups = dataset.groups
    scores = score(tracks, design.conditions, groups, reference, measured.lighting)
    unit = "hours" if dataset.timed else "frames"
    specimens = [
        _specimen(sequence, condition, one, scores.start, unit)
        for sequence, condition, one in zip(
            dataset, design.conditions, scores.specimens, strict=True
        )
    ]
    specimens = _against_reference(specimens, reference, groups)
    conditions = {name: _condition(name, specimens, design, groups) for name in design.names}
    onsets = compare_onsets(stages, specimens, design, groups) if stages else []
    result = Tempo(
        answer="",
        cautions=cautions(dataset, design, conditions, scores),
        by=design.by,
        reference=design.reference,
        unit=unit,
        start=scores.start,
        end=scores.end,
        conditions=conditions,
        specimens=specimens,
        onsets=onsets,
    )
    return replace(result, answer=wording.answer(result))


def _specimen(sequence: TimeLapse, condition: str, one: Score, start: float, unit: str) -> Specimen:
    left_at = float(sequence.times[one.left_frame]) if one.fate in ABNORMAL else nan
    normal = one.fate == Fate.NORMAL
    return Specimen(
        sequence.name,
        condition,
        sequence.group,
        one.fate,
        tempo=one.line.tempo if normal else nan,
        delay=one.line.delay(start) if normal else nan,
        left_at=left_at,
        note=one.reason or wording.fate_note(one.fate, left_at, unit),
        times=sequence.times,
        ages=one.ages,
    )


def _paces(specimens: Sequence[Specimen], chosen: Array) -> tuple[Array, Array, Array]:
    """The positions, logarithms of tempo and delays of those chosen specimens that are normal."""
    members = [
        index for index in np.flatnonzero(chosen).tolist() if specimens[index].fate == Fate.NORMAL
    ]
    log_tempos = np.log([specimens[index].tempo for index in members])
    delays = np.array([specimens[index].delay for index in members])
    return np.array(members, int), log_tempos, delays


def _against_reference(
    specimens: Sequence[Specimen], reference: Array, groups: Array
) -> list[Specimen]:
    """Make the reference's tempo 1 and its delay 0, which cancels the errors that all share."""
    members, log_tempos, delays = _paces(specimens, reference)
    if not len(members):
        return list(specimens)
    tempo = mean_over_groups(log_tempos, groups[members]).exp().value
    delay = mean_over_groups(delays, groups[members]).value
    return [replace(s, tempo=s.tempo / tempo, delay=s.delay - delay) for s in specimens]


def _condition(
    name: str, specimens: Sequence[Specimen], design: Design, groups: Array
) -> Condition:
    members, log_tempos, delays = _paces(specimens, design.conditions == name)
    base, base_log_tempos, base_delays = _paces(specimens, design.conditions == design.reference)

    def contrast(values: Array, base_values: Array) -> Estimate:
        if name == design.reference:
            own = mean_over_groups(values, groups[members])
            return replace(own, value=0.0) if len(members) else own  # Not a rounding error's worth.
        return difference_over_groups(values, groups[members], base_values, groups[base])

    tempo = contrast(log_tempos, base_log_tempos).exp()
    own = [specimen for specimen in specimens if specimen.condition == name]
    counts = Counter(specimen.fate for specimen in own)
    return Condition(
        name,
        tempo,
        contrast(delays, base_delays),
        groups=len(set(groups[members])),
        fates={fate: counts[fate] for fate in Fate},
        note=wording.condition_note(tempo, own),
    )
