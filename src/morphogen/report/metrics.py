"""An evaluation as metrics.json holds it. docs/evaluation.md describes the keys."""

from dataclasses import asdict
from typing import Any

from morphogen.evaluation.records import Judgement, Result
from morphogen.evaluation.verdict import verdict

Metrics = dict[str, Any]
_TOP_LEVEL = (
    "frame_distance",
    "video_distance",
    "identity",
    "copies",
    "precision",
    "recall",
    "variety",
    "change",
)


def metrics_of(judgement: Judgement) -> Metrics:
    """The first candidate's numbers stand at the top level."""
    results = {result.candidate.name: _of_one(judgement, result) for result in judgement.results}
    first = next(iter(results.values()))
    metrics = first | {
        "size": judgement.whole_real.size,
        "frames": judgement.real.frames,
        "real_sequences": len(judgement.real),
        "stage_names": judgement.stage_names,
        "stage_judge_accuracy": judgement.judge.accuracy if judgement.judge else None,
        "notes": judgement.notes,
    }
    if len(results) > 1:
        metrics["compared"] = results
    return metrics


def _of_one(judgement: Judgement, result: Result) -> Metrics:
    values = {name: estimate.value for name, estimate in result.generated.items()}
    return {
        "name": result.candidate.name,
        **{name: values.get(name) for name in _TOP_LEVEL},
        "verdict": [asdict(answer) for answer in verdict(judgement, result)],
        "measures": {
            name: asdict(estimate) | {"real": asdict(judgement.baseline[name])}
            for name, estimate in result.generated.items()
        },
        "kept": {trait: asdict(estimate) for trait, estimate in result.kept.items()},
        "not_measured": judgement.missing | result.missing,
        "sequences": _rows(judgement, result),
    }


def _rows(judgement: Judgement, result: Result) -> list[Metrics]:
    rows = []
    for index, sequence in enumerate(result.clips.dataset):
        row = {"sequence": sequence.name}
        row |= {name: column[index] for name, column in result.per_sequence.items()}
        if "nearest_real" in row:
            nearest = result.per_sequence["nearest_real"][index]
            row["nearest_real"] = judgement.whole_real[nearest].name
        rows.append(row)
    return rows
