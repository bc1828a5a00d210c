"""How well staged sequences agree with their labels, including the Nantes set's measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from morphogen.data.timelapse import UNLABELLED, Array, Dataset
from morphogen.scoring import confusion, group_interval
from morphogen.staging.model import Staged, onsets

# Gomez et al. 2022, in hours.
NANTES_TOLERANCES = {
    **{"tPNa": 1.13, "tPNf": 0.50, "t2": 0.91, "t3": 1.81, "t4": 1.34, "t5": 1.49, "t6": 1.61},
    **{"t7": 2.93, "t8": 5.36, "t9+": 4.42, "tM": 5.46, "tSB": 3.78, "tB": 3.29, "tEB": 4.85},
}


def labelled_frames(dataset: Dataset, per_sequence: Sequence[Array]) -> Array:
    return np.concatenate(per_sequence)[np.concatenate(dataset.labels) != UNLABELLED]


def frame_groups(dataset: Dataset) -> Array:
    return labelled_frames(dataset, [dataset.groups.repeat(dataset.lengths)])


def stage_scores(dataset: Dataset, staged: Sequence[Staged]) -> dict[str, Any]:
    truth, count = labelled_frames(dataset, dataset.labels), len(dataset.stage_names)
    decoded, undecoded, single = (
        labelled_frames(dataset, [getattr(one, name) for one in staged])
        for name in ("stages", "undecoded", "single_frame")
    )
    right, groups = decoded == truth, frame_groups(dataset)
    return {
        "frames": len(truth),
        "groups": len(set(groups)),
        "accuracy": float(right.mean()),
        "accuracy_interval": group_interval(lambda rows: right[rows].mean(), groups),
        "accuracy_before_decoding": float((undecoded == truth).mean()),
        "accuracy_of_single_frames": float((single == truth).mean()),
        "accuracy_within_one_stage": float((np.abs(decoded - truth) <= 1).mean()),
        "confusion": confusion(truth, decoded, count).tolist(),
        **_onset_scores(dataset, staged, float((undecoded == truth).mean()), float(right.mean())),
    }


def _onset_scores(
    dataset: Dataset, staged: Sequence[Staged], p: float, p_v: float
) -> dict[str, Any]:
    """A stage that a recording starts in has no onset. A missed onset is outside any tolerance."""
    true, found, tolerances = [], [], []
    for sequence, labels, one in zip(dataset, dataset.labels, staged, strict=True):
        theirs = onsets(np.where(labels == UNLABELLED, UNLABELLED, one.stages), sequence.times)
        step = float(np.median(np.diff(sequence.times))) if len(sequence) > 1 else 0
        for stage, time in list(onsets(labels, sequence.times).items())[1:]:
            true.append(time)
            found.append(theirs.get(stage, np.nan))
            tolerances.append(
                NANTES_TOLERANCES.get(dataset.stage_names[stage], step) if dataset.timed else step
            )
    errors = np.abs(np.array(found) - true)
    both = np.array([true, found])[:, ~np.isnan(errors)]
    varied = both.size and both.std(1).all()
    nantes = {
        "p": p,
        "p_v": p_v,
        "r": float(np.corrcoef(both)[0, 1]) if varied else None,
        "p_t": float((errors <= np.array(tolerances) + 1e-9).mean()) if true else None,
    }
    return {
        "onset_error": float(np.nanmean(errors)) if both.size else None,
        "onset_unit": "hours" if dataset.timed else "frames",
        "onsets_missed": int(np.isnan(errors).sum()),
        "nantes": nantes,
    }
