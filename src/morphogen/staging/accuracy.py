"""How well staged sequences agree with their labels, including the Nantes set's measures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from morphogen.data.timelapse import UNLABELLED, Array, Dataset
from morphogen.scoring import (
    calibration_error,
    confusion,
    group_interval,
    matrix_lines,
    with_interval,
)
from morphogen.staging.onsets import first_times
from morphogen.staging.staged import Staged

# Gomez et al. 2022, in hours.
NANTES_TOLERANCES = {
    **{"tPNa": 1.13, "tPNf": 0.50, "t2": 0.91, "t3": 1.81, "t4": 1.34, "t5": 1.49, "t6": 1.61},
    **{"t7": 2.93, "t8": 5.36, "t9+": 4.42, "tM": 5.46, "tSB": 3.78, "tB": 3.29, "tEB": 4.85},
}
_FEW_GROUPS = 5


def labelled_frames(dataset: Dataset, per_sequence: Sequence[Array]) -> Array:
    return np.concatenate(per_sequence)[np.concatenate(dataset.labels) != UNLABELLED]


def frame_groups(dataset: Dataset) -> Array:
    return labelled_frames(dataset, [dataset.groups.repeat(dataset.lengths)])


def stage_scores(dataset: Dataset, staged: Sequence[Staged]) -> dict[str, Any]:
    """The content of scores.json, for sequences that all have answers."""
    truth = labelled_frames(dataset, dataset.labels)
    decoded = labelled_frames(dataset, [one.stages for one in staged])
    single = labelled_frames(dataset, [one.single_frame for one in staged])
    confidence = labelled_frames(dataset, [one.confidence for one in staged])
    groups = frame_groups(dataset)
    right = decoded == truth
    accuracy = float(right.mean())
    before_decoding = float((single == truth).mean())
    true, found, tolerances = _paired_onsets(dataset, staged)
    errors = np.abs(found - true)
    seen = ~np.isnan(errors)
    median = float(np.median(np.where(seen, errors, np.inf))) if seen.any() else np.inf
    varied = seen.any() and true[seen].std() and found[seen].std()
    return {
        "frames": len(truth),
        "groups": len(set(groups)),
        "accuracy": accuracy,
        "accuracy_interval": group_interval(lambda rows: right[rows].mean(), groups),
        "accuracy_before_decoding": before_decoding,
        "accuracy_within_one_stage": float((np.abs(decoded - truth) <= 1).mean()),
        "calibration_error": calibration_error(confidence, right),
        "confusion": confusion(truth, decoded, len(dataset.stage_names)).tolist(),
        "onset_error": float(errors[seen].mean()) if seen.any() else None,
        "median_onset_error": median if np.isfinite(median) else None,
        "onset_unit": dataset.time_unit,
        "onsets_missed": int((~seen).sum()),
        "nantes": {
            "p": before_decoding,
            "p_v": accuracy,
            "r": float(np.corrcoef(true[seen], found[seen])[0, 1]) if varied else None,
            "p_t": float((errors <= tolerances + 1e-9).mean()) if len(errors) else None,
        },
    }


def _paired_onsets(dataset: Dataset, staged: Sequence[Staged]) -> Array:
    """Three rows: each labelled onset, the model's (NaN if it missed the stage), and a tolerance.

    An onset counts only if the frame before it is labelled too, since otherwise it is not known.
    """
    rows = []
    for sequence, labels, one in zip(dataset, dataset.labels, staged, strict=True):
        found = first_times(one.stages, sequence.times)
        step = float(np.median(np.diff(sequence.times))) if len(sequence) > 1 else 0
        for stage, frame in zip(*np.unique(labels, return_index=True), strict=True):
            if stage == UNLABELLED or frame == 0 or labels[frame - 1] == UNLABELLED:
                continue
            name = dataset.stage_names[stage]
            tolerance = NANTES_TOLERANCES.get(name, step) if dataset.timed else step
            rows.append((sequence.times[frame], found.get(stage, np.nan), tolerance))
    return np.array(rows, float).reshape(-1, 3).T


def score_lines(scores: dict[str, Any], names: Sequence[str]) -> list[str]:
    kind = "synthetic groups" if scores["synthetic"] else "groups"
    how = "Cross-validated over" if scores["cross_validated"] else "Held out:"
    nantes = [
        f"{name} {value:.3f}" for name, value in scores["nantes"].items() if value is not None
    ]
    lines = [
        f"{how} {scores['groups']} {kind} ({scores['frames']:,} frames):",
        f"  accuracy {with_interval(scores['accuracy'], scores['accuracy_interval'])}",
        f"  from single frames {scores['accuracy_before_decoding']:.3f}, within one stage "
        f"{scores['accuracy_within_one_stage']:.3f}",
        f"  calibration error {scores['calibration_error']:.3f}",
        f"  Nantes measures: {', '.join(nantes)}",
    ]
    if scores["onset_error"] is not None:
        median = scores["median_onset_error"]
        error = f"mean {scores['onset_error']:.2f}"
        error += "" if median is None else f", median {median:.2f}"
        missed = scores["onsets_missed"]
        lines.append(f"  onset error in {scores['onset_unit']}: {error}; {missed} onsets missed")
    if scores["groups"] < _FEW_GROUPS:
        lines.append("  With so few groups, these scores are rough.")
    return lines + matrix_lines(scores["confusion"], names)
