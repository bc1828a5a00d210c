"""`stage train` and `stage predict`."""

import json
import logging
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from morphogen.clock import command_start
from morphogen.commands.extra import NOT_HELD_OUT, load_extra, require_same_channels
from morphogen.commands.predicting import load_for, require_no_label_table
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.summary import announce, warn_of, warn_of_notes
from morphogen.data.timelapse import UNLABELLED, Dataset, digest
from morphogen.errors import require, require_choice, require_range
from morphogen.notebook import Results, Scores
from morphogen.report import stages as tables
from morphogen.staging.accuracy import score_lines
from morphogen.staging.familiarity import UNCHECKED, UNLIKE
from morphogen.staging.filling import filled
from morphogen.staging.fitting import FOLDS, Training
from morphogen.staging.holding_out import cross_validated, held_out, scores_on
from morphogen.staging.labels import labelled_sequences
from morphogen.staging.manifest import StageManifest, StageSettings
from morphogen.staging.model import StageModel
from morphogen.staging.staged import Staged
from morphogen.storage import PathLike, claim, kind_of, output_files, output_folder, write_json
from morphogen.synthesis.settings import MAX_SEED, SYMMETRIES
from morphogen.training.budget import Budget
from morphogen.training.device import choose_runtime
from morphogen.training.folder import require_same_data, require_same_settings

__all__ = ["StageModel", "Staged", "predict", "train"]
USUAL_SIZE = 96
_SCORES = "scores.json"
log = logging.getLogger(__name__)


def train(
    data: Data,
    out: PathLike,
    *,
    extra: Data | None = None,
    from_: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    size: int | None = None,
    symmetry: str = "mirror",
    fold: int | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Scores:
    """Train a stage model on labelled sequences, helped by the unlabelled ones.

    Args:
        data: Time-lapses, of which some have stages or onsets.
        out: The model's folder. If the same call has finished there, its scores are returned.
        extra: More labelled data, which is only ever trained on.
        from_: A stage model to fine-tune.
        minutes: Limits the time spent on unlabelled sequences and varied frames.
        steps: Limits the batches of varied frames instead.
        size: The frames' side in pixels: 96, or that of `from_`.
        symmetry: Which turns and mirrors leave a stage as it is: none, mirror or all.
        fold: Hold this fifth of the groups (0 to 4) out. By default the scores are
            cross-validated, and the model is then fitted on all groups.
        seed: Of all randomness.
        device: auto, cpu, cuda[:N] or mps.
        read: How to read the files.

    Returns:
        The scores, as in scores.json. `held_out` is False if there are none.

    Raises:
        MorphogenError: The data has fewer than 2 stages, or `out` holds something else.
    """
    budget = Budget.of(minutes, steps, 10, command_start())
    require_choice("--symmetry", symmetry, SYMMETRIES)
    require_range("--fold", fold, 0, FOLDS - 1)
    require_range("--seed", seed, 0, MAX_SEED)
    runtime = choose_runtime(device)
    with claim(out):
        finished = kind_of(Path(out)) == StageManifest.kind
        with nullcontext(Path(out)) if finished else output_folder(out) as folder:
            start = StageModel.load(from_, device) if from_ else None
            dataset = _training_data(data, size, read, start)
            added, known = load_extra(extra, dataset)
            extras = [with_stages_of(dataset, added)] if added else []
            settings = StageSettings(dataset.size, symmetry, fold, seed)
            digests = _digests(dataset, extras, start)
            if finished:
                return Scores(_earlier_scores(folder, settings, digests))
            held = held_out(dataset, known, fold)
            shown = dataset.subset(np.flatnonzero(~held))
            training = Training([shown, *extras], runtime, budget, symmetry, seed, start)
            model = training.model()
            model.manifest = replace(model.manifest, settings=settings, data=digests)
            scores: dict[str, Any] = {
                "synthetic": dataset.synthetic,
                "cross_validated": fold is None,
            }
            if fold is None:
                scores |= cross_validated(training, known)
            else:
                scores |= scores_on(model, start, dataset.subset(np.flatnonzero(held)))
            model.save(folder)
            write_json(folder / _SCORES, scores)
    _report(scores, model, bool(known.any()))
    log.info("Wrote the model to %s. Try it with `morphogen stage predict`.", out)
    return Scores(scores)


def _training_data(
    data: Data, size: int | None, read: ReadOptions | None, start: StageModel | None
) -> Dataset:
    if start is None:
        return _with_filled_labels(load(data, size or USUAL_SIZE, read))
    require(size in (None, start.size), f"The model of --from works at --size {start.size}.")
    dataset = load(data, start.size, read, start.pixels)
    require_same_channels("The model of --from", start.pixels, dataset)
    if start.manifest.version_1:
        log.warning(
            "The model of --from is from format version 1, and does not know which specimens it "
            "trained on. If they are in this data, the scores will be too high."
        )
        return _with_filled_labels(dataset)
    unknown = [name for name in dataset.stage_names if name not in start.stage_names]
    require(
        not unknown,
        f"The model of --from lacks the stages {', '.join(unknown)}. "
        f"Use its names ({', '.join(start.stage_names)}), or train without it.",
    )
    dataset = _with_filled_labels(replace(dataset, stage_names=start.stage_names))
    return replace(dataset, stage_names=start.stage_names)


def _with_filled_labels(dataset: Dataset) -> Dataset:
    announce(dataset)
    dataset = filled(dataset)
    require(
        len(np.setdiff1d(np.concatenate(dataset.labels), [UNLABELLED])) > 1,
        "The data needs frames labelled with 2 stages or more. Mark some with `morphogen label`.",
    )
    return dataset


def labelled_only(dataset: Dataset) -> Dataset:
    dataset = _with_filled_labels(dataset)
    warn_of("Sequences without labels, not used", [s.name for s in dataset if not any(s.stages)])
    return dataset.subset(labelled_sequences(dataset))


def with_stages_of(real: Dataset, extra: Dataset) -> Dataset:
    spans = (extra.origin or {}).get("stages_are_spans_of_time")
    require(extra.stage_names and not spans, "--extra has no stage labels to learn from.")
    unknown = [name for name in extra.stage_names if name not in real.stage_names]
    require(not unknown, f"--extra has stages that the data lacks: {', '.join(unknown)}.")
    extra = filled(replace(extra, stage_names=real.stage_names))
    return replace(extra, stage_names=real.stage_names)


def _digests(dataset: Dataset, extras: list[Dataset], start: StageModel | None) -> dict[str, str]:
    digests = dataset.digests()
    if extras:
        digests["extra data"] = digest([extra.digests() for extra in extras])
    if start:
        digests["model to start from"] = digest(start.manifest)
    return digests


def _earlier_scores(
    folder: Path, settings: StageSettings, digests: dict[str, str]
) -> dict[str, Any]:
    model = StageModel.load(folder, "cpu")
    earlier = model.manifest
    require(
        earlier.settings and not earlier.version_1 and (folder / _SCORES).is_file(),
        f"{folder} holds a stage model already, which is not overwritten. Choose another --out.",
    )
    require_same_settings(folder, asdict(earlier.settings or settings), asdict(settings))
    require_same_data(folder, earlier.data, digests)
    log.info("%s holds this model already.", folder)
    scores: dict[str, Any] = json.loads((folder / _SCORES).read_bytes())
    if scores["held_out"]:
        _report(scores, model, False)
    return scores


def _report(scores: dict[str, Any], model: StageModel, extra_knows_groups: bool) -> None:
    if scores["held_out"]:
        lines = score_lines(scores, model.stage_names)
    elif extra_knows_groups:
        lines = [NOT_HELD_OUT]
    else:
        lines = ["No score is given: there are too few new labelled groups to hold any out."]
    for line in lines:
        log.info("%s", line)


def predict(
    model: PathLike | StageModel,
    data: Data,
    out: PathLike | None = None,
    *,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Results[Staged]:
    """Stage every frame, and find each stage's onset.

    Args:
        model: A stage model, or its folder.
        data: The time-lapses. Those with the same conditions share what they show about their pace.
        out: A new CSV file for the frames. Two tables of onsets and a plot go beside it.
        device: auto, cpu, cuda[:N] or mps.
        read: How to read the files.

    Returns:
        A result for each sequence. One that is unlike the training data is blank, and flagged.

    Raises:
        MorphogenError: The model is damaged, the data cannot be read, or `out` exists.
    """
    endings = ("-onsets.csv", "-onsets-long.csv", "-timeline.png", "-timeline.svg")
    require_no_label_table(out, data)
    with output_files(out, *endings) if out else nullcontext() as paths:
        loaded = model if isinstance(model, StageModel) else StageModel.load(model, device)
        dataset = load_for(loaded.manifest, data, read)
        staged = loaded.stage(dataset)
        if paths:
            tables.write_frames(paths[0], dataset, staged)
            tables.write_wide_onsets(paths[1], dataset, staged)
            tables.write_long_onsets(paths[2], dataset, staged)
            tables.write_timeline(paths[3], dataset, staged)
            tables.write_timeline(paths[4], dataset, staged)
    warn_of_notes(dataset)
    if loaded.manifest.version_1:
        log.warning("%s", UNCHECKED)
    _warn_of_blanks(staged)
    flagged = sum(bool(one.flags) for one in staged if one.onsets)
    log.info("%d of %d sequences look arrested or out of order.", flagged, len(staged))
    if paths:
        companions = ", ".join(path.name for path in paths[1:])
        log.info("Wrote model-labelled stages to %s, with %s.", out, companions)
    return Results(staged)


def _warn_of_blanks(staged: list[Staged]) -> None:
    blank = [one for one in staged if not one.onsets]
    if blank:
        why = blank[0].flags[0]
        warn_of(f"Sequences left blank, since they are {why}", [one.sequence.name for one in blank])
    partly = [one.sequence.name for one in staged if one.onsets and UNLABELLED in one.stages]
    warn_of(f"Sequences with frames left blank, since they are {UNLIKE}", partly)
