"""`stage train` and `stage predict`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from morphogen.clock import command_start
from morphogen.commands.extra import NOT_HELD_OUT, load_extra, matrix_lines
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.splits import fold_numbers
from morphogen.data.summary import announce, warn_of, warn_of_notes
from morphogen.data.tables import write_table
from morphogen.data.timelapse import Array, Dataset, evenly
from morphogen.errors import require, require_choice, require_range
from morphogen.scoring import with_interval
from morphogen.staging.accuracy import stage_scores
from morphogen.staging.fitting import fit_stage_model
from morphogen.staging.model import STAGE_MODEL, Staged, StageModel, onsets
from morphogen.storage import PathLike, atomic_file, require_new_files, write_json, write_manifest
from morphogen.synthesis.settings import MAX_SEED, SYMMETRIES
from morphogen.training.budget import Budget
from morphogen.training.checkpoint import WEIGHTS, save_tensors
from morphogen.training.device import choose_runtime
from morphogen.training.folder import (
    earlier_manifest,
    require_same_data,
    require_same_settings,
    sole_writer,
)

__all__ = ["StageModel", "Staged", "predict", "train"]
FOLDS = 5
_MOST_PLOTTED = 150
log = logging.getLogger(__name__)


def train(
    data: Data,
    out: PathLike,
    *,
    extra: Data | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    size: int = 96,
    symmetry: str = "mirror",
    fold: int = 0,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> dict[str, Any]:
    """Train a stage model in `out`, and return its scores on the fifth of the groups held out."""
    budget, folder = Budget.of(minutes, steps, 10, command_start()), Path(out)
    require_choice("--symmetry", symmetry, SYMMETRIES)
    require_range("--fold", fold, 0, FOLDS - 1)
    require_range("--seed", seed, 0, MAX_SEED)
    runtime = choose_runtime(device)
    settings = {"size": size, "symmetry": symmetry, "fold": fold, "seed": seed}
    with sole_writer(folder):
        earlier = earlier_manifest(folder, STAGE_MODEL)
        dataset = labelled_only(load(data, size, read))
        added, known = load_extra(extra, dataset)
        started: dict[str, Any] = {"settings": settings, "data": dataset.digests()}
        if added:
            added = with_stages_of(dataset, added)
            started["data"] = dataset.digests() | {"extra data": str(added.digests())}
        if earlier:
            require_same_settings(folder, earlier["settings"], settings)
            require_same_data(folder, earlier["data"], started["data"])
        else:
            write_manifest(folder, STAGE_MODEL, started)
        held = _held_out(dataset, known, fold)
        datasets = [dataset.subset(np.flatnonzero(~held)), *([added] if added else [])]
        frames = int(dataset.lengths[held].sum())
        model = fit_stage_model(datasets, runtime, budget, symmetry, seed, folder, frames)
        scores: dict[str, Any] = {"held_out": bool(held.any()), "synthetic": dataset.synthetic}
        if held.any():
            unseen = dataset.subset(np.flatnonzero(held))
            scores |= stage_scores(unseen, list(model.stage(unseen)))
        write_manifest(folder, STAGE_MODEL, started | model.description)
        save_tensors(folder / WEIGHTS, model.state_dict())
        write_json(folder / "scores.json", scores)
    few = "No score is given: there are too few groups to hold any out."
    for line in (
        _score_lines(scores, model) if held.any() else [NOT_HELD_OUT if known.any() else few]
    ):
        log.info("%s", line)
    return scores


def labelled_only(dataset: Dataset) -> Dataset:
    announce(dataset)
    require(len(dataset.stage_names) > 1, "The data needs frames labelled with 2 stages or more.")
    warn_of("Sequences without labels, not used", [s.name for s in dataset if not any(s.stages)])
    return dataset.subset(index for index, s in enumerate(dataset) if any(s.stages))


def with_stages_of(real: Dataset, extra: Dataset) -> Dataset:
    spans = (extra.origin or {}).get("stages_are_spans_of_time")
    require(extra.stage_names and not spans, "--extra has no stage labels to learn from.")
    unknown = [name for name in extra.stage_names if name not in real.stage_names]
    require(not unknown, f"--extra has stages that the data lacks: {', '.join(unknown)}.")
    return replace(extra, stage_names=real.stage_names)


def _held_out(dataset: Dataset, known: Array, fold: int) -> Array:
    """A fifth of the groups, chosen among those that the extra data knows nothing of."""
    groups = len(set(dataset.groups))
    held = np.zeros(len(dataset), bool)
    folds = max(1, round(FOLDS * len(set(dataset.groups[~known])) / groups))
    if groups > 1 and not known.all():
        held[~known] = fold_numbers(dataset.groups[~known], folds) == fold % folds
    return held


def _score_lines(scores: dict[str, Any], model: StageModel) -> list[str]:
    kind = "synthetic groups" if scores["synthetic"] else "groups"
    nantes = ", ".join(f"{n} {v:.3f}" for n, v in scores["nantes"].items() if v is not None)
    lines = [
        f"On {scores['groups']} {kind} that it never trained on ({scores['frames']:,} frames):",
        f"  accuracy {with_interval(scores['accuracy'], scores['accuracy_interval'])}",
        f"  before decoding {scores['accuracy_before_decoding']:.3f}, from single frames "
        f"{scores['accuracy_of_single_frames']:.3f}, within one stage "
        f"{scores['accuracy_within_one_stage']:.3f}",
        f"  Nantes measures: {nantes}",
    ]
    if scores["onset_error"] is not None:
        error = f"{scores['onset_error']:.2f} {scores['onset_unit']}"
        lines.append(f"  mean onset error {error}; {scores['onsets_missed']} onsets missed")
    return lines + matrix_lines(scores["confusion"], model.stage_names)


def predict(
    model: PathLike | StageModel,
    data: Data,
    out: PathLike | None = None,
    *,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> list[Staged]:
    """Stage every frame. With `out`, also write that table, one of onsets, and a timeline plot."""
    paths = require_new_files(Path(out), "-onsets.csv", "-timeline.png") if out else []
    loaded = model if isinstance(model, StageModel) else StageModel.load(model, device)
    dataset = load(data, loaded.size, read, loaded.pixels)
    staged = list(loaded.stage(dataset))
    warn_of_notes(dataset)
    if paths:
        _write_frames(paths[0], dataset, staged, loaded.stage_names)
        _write_onsets(paths[1], staged, loaded.stage_names)
        _write_plot(paths[2], dataset, staged, loaded.stage_names)
        log.info(
            "Wrote model-labelled stages to %s, with %s and %s.",
            paths[0],
            paths[1].name,
            paths[2].name,
        )
    flagged = sum(bool(one.flags) for one in staged)
    log.info("%d of %d sequences look arrested or out of order.", flagged, len(staged))
    return staged


def _write_frames(
    path: Path, dataset: Dataset, staged: Sequence[Staged], names: Sequence[str]
) -> None:
    rows: list[tuple[object, ...]] = [
        (
            file,
            one.sequence.name,
            float(time),
            names[stage],
            round(float(sure), 3),
            "; ".join(one.flags),
        )
        for one in staged
        for file, time, stage, sure in zip(
            one.sequence.files, one.sequence.times, one.stages, one.confidence, strict=True
        )
    ]
    rows += [(file, sequence, "", "", "", reason) for file, sequence, reason in dataset.unreadable]
    with atomic_file(path) as partial:
        write_table(partial, ["file", "sequence", "time", "stage", "confidence", "note"], rows)


def _write_onsets(path: Path, staged: Sequence[Staged], names: Sequence[str]) -> None:
    rows = []
    for one in staged:
        began = onsets(one.stages, one.sequence.times)
        times = (began.get(stage, "") for stage in range(len(names)))
        rows.append((one.sequence.name, *times, "; ".join(one.flags)))
    with atomic_file(path) as partial:
        write_table(partial, ["sequence", *names, "note"], rows)


def _write_plot(
    path: Path, dataset: Dataset, staged: Sequence[Staged], names: Sequence[str]
) -> None:
    from morphogen.report.figures import timelines

    shown = [staged[i] for i in evenly(len(staged), min(len(staged), _MOST_PLOTTED))]
    rows = [(s.sequence.name + " (!)" * bool(s.flags), s.sequence.times, s.stages) for s in shown]
    unit = "Hours" if dataset.timed else "Frame"
    label = f"{unit}; {len(shown)} of {len(staged)} sequences; (!) is flagged"
    with atomic_file(path) as partial:
        partial.write_bytes(timelines(rows, names, label))
