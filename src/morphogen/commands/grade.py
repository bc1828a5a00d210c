"""`grade train` and `grade predict`."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from morphogen.commands.extra import NOT_HELD_OUT, load_extra
from morphogen.commands.predicting import load_for, require_no_label_table
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.summary import announce, warn_of, warn_of_notes
from morphogen.errors import require, require_choice, require_range
from morphogen.grading import cnn_lstm
from morphogen.grading.fitting import fit_grade_model
from morphogen.grading.manifest import GradeSettings
from morphogen.grading.model import GRADERS, Graded, GradeModel
from morphogen.grading.scores import score_lines
from morphogen.notebook import Results, Scores
from morphogen.report.grades import write_grades, write_grades_page
from morphogen.staging.familiarity import UNCHECKED, UNLIKE
from morphogen.storage import PathLike, output_files, output_folder, write_json
from morphogen.synthesis.settings import MAX_SEED
from morphogen.training.device import choose_runtime

__all__ = ["GradeModel", "Graded", "predict", "train"]
_TOO_FEW = "No score is given, and probabilities are uncalibrated: it takes 3 groups."
log = logging.getLogger(__name__)


def train(
    data: Data,
    out: PathLike,
    *,
    at: Sequence[float] = (),
    recipe: str = "fast",
    extra: Data | None = None,
    grade_order: Sequence[str] = (),
    size: int | None = None,
    backbone: str | None = None,
    cell: str | None = None,
    loss: str | None = None,
    optimizer: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Scores:
    """Train a grader on graded sequences.

    Args:
        data: Time-lapses, of which some have grades.
        out: A new folder for the model.
        at: The hours to look at. By default 8 frames span each recording.
        recipe: fast or cnn-lstm.
        extra: More graded data, which is only ever trained on.
        grade_order: The grades, best first, where that is not evident.
        size: The frames' side in pixels: 128, or 200 for cnn-lstm.
        backbone: For cnn-lstm, a timm model.
        cell: For cnn-lstm, lstm or gru.
        loss: For cnn-lstm, cross-entropy, mse, poisson or hinge.
        optimizer: For cnn-lstm, adam, sgd, adagrad or adadelta.
        epochs: For cnn-lstm.
        seed: Of all randomness.
        device: auto, cpu, cuda[:N] or mps.
        read: How to read the files.

    Returns:
        Each grade column's cross-validated scores, as in scores.json.

    Raises:
        MorphogenError: Too few sequences have grades, or `out` is taken.
    """
    variations = {
        "backbone": backbone,
        "cell": cell,
        "loss": loss,
        "optimizer": optimizer,
        "epochs": epochs,
    }
    settings = _settings(recipe, seed, {n: v for n, v in variations.items() if v is not None})
    require(len(at) <= 100 and np.isfinite(at).all(), "--at takes up to 100 times in hours.")
    runtime = choose_runtime(device)
    with output_folder(out) as folder:
        dataset = load(data, size or GRADERS[recipe].size, read)
        announce(dataset)
        require(
            dataset.grade_columns, "The data has no grades. Add a grade column to sequences.csv."
        )
        dataset = dataset.subset(i for i, sequence in enumerate(dataset) if sequence.grades)
        added, known = load_extra(extra, dataset)
        require(not added or added.grade_columns, "--extra has no grades to learn from.")
        datasets = [dataset, added] if added else [dataset]
        model, found = fit_grade_model(datasets, known, at, grade_order, settings, runtime)
        scores = {
            title: {"held_out": bool(own), "synthetic": dataset.synthetic, **(own or {})}
            for title, own in found.items()
        }
        model.save(folder)
        write_json(folder / "scores.json", scores)
    for title, column in model.manifest.columns.items():
        log.info("%s, best first: %s", title, ", ".join(column.grades))
        if found[title]:
            log.info("%s", "\n".join(score_lines(scores[title], column.grades)))
        else:
            log.info("%s", NOT_HELD_OUT if known.any() else _TOO_FEW)
    log.info("Wrote the model to %s. Try it with `morphogen grade predict`.", out)
    return Scores(scores)


def _settings(recipe: str, seed: int, variations: dict[str, Any]) -> GradeSettings:
    require_choice("--recipe", recipe, tuple(GRADERS))
    require_range("--seed", seed, 0, MAX_SEED)
    if recipe == "fast":
        require(not variations, f"--{next(iter(variations), '')} is for --recipe cnn-lstm.")
        return GradeSettings("fast", seed)
    settings = GradeSettings("cnn-lstm", seed, **variations)
    require_choice("--cell", settings.cell, tuple(cnn_lstm.CELLS))
    require_choice("--loss", settings.loss, tuple(cnn_lstm.LOSSES))
    require_choice("--optimizer", settings.optimizer, tuple(cnn_lstm.OPTIMIZERS))
    require_range("--epochs", settings.epochs, 1, 10_000)
    return settings


def predict(
    model: PathLike | GradeModel,
    data: Data,
    out: PathLike | None = None,
    *,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> Results[Graded]:
    """Grade every sequence.

    Args:
        model: A grade model, or its folder.
        data: The time-lapses.
        out: A new CSV file. A page with each sequence's frames goes beside it.
        device: auto, cpu, cuda[:N] or mps.
        read: How to read the files.

    Returns:
        A result for each sequence. One that is too short, or unlike the training data, has no
        grades and a note.

    Raises:
        MorphogenError: The model is damaged, the data cannot be read, or `out` exists.
    """
    require_no_label_table(out, data)
    with output_files(out, ".html") if out else nullcontext() as paths:
        loaded = model if isinstance(model, GradeModel) else GradeModel.load(model, device)
        dataset = load_for(loaded.manifest, data, read)
        results = loaded.grade(dataset)
        if paths:
            write_grades(paths[0], dataset, results, loaded.manifest)
            write_grades_page(paths[1], results, loaded.manifest)
    warn_of_notes(dataset)
    if loaded.familiarity is None:
        log.warning("%s", UNCHECKED)
    unlike = [result.sequence for result in results if result.note.startswith(UNLIKE)]
    warn_of(f"Sequences left blank, since they are {UNLIKE}", unlike)
    ungraded = sum(not result.grades for result in results)
    log.info("%d of %d sequences could not be graded.", ungraded, len(results))
    if paths:
        log.info("Wrote model-labelled grades to %s, with %s.", out, paths[1].name)
    return Results(results)
