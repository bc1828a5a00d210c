"""`grade train` and `grade predict`."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from morphogen.commands.extra import NOT_HELD_OUT, load_extra, matrix_lines
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.summary import announce, warn_of, warn_of_notes
from morphogen.data.tables import write_table
from morphogen.data.timelapse import Dataset
from morphogen.errors import require, require_choice, require_range
from morphogen.grading import cnn_lstm, selection
from morphogen.grading.fitting import Examples, fit_column
from morphogen.grading.model import GRADE_MODEL, GRADERS, Graded, GradeModel
from morphogen.report.pages import render, strip
from morphogen.scoring import with_interval
from morphogen.storage import (
    PathLike,
    atomic_file,
    atomic_folder,
    require_free,
    require_new_files,
    write_json,
    write_manifest,
)
from morphogen.synthesis.settings import MAX_SEED
from morphogen.training.checkpoint import WEIGHTS, save_tensors
from morphogen.training.device import choose_runtime

__all__ = ["GradeModel", "Graded", "predict", "train"]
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
) -> dict[str, Any]:
    """Train a grader in `out`, and return each grade column's cross-validated scores."""
    variations = {
        "backbone": backbone,
        "cell": cell,
        "loss": loss,
        "optimizer": optimizer,
        "epochs": epochs,
    }
    settings = _settings(recipe, seed, {n: v for n, v in variations.items() if v is not None})
    require(len(at) <= 100 and np.isfinite(at).all(), "--at takes up to 100 times in hours.")
    require_free(Path(out))
    dataset = load(data, size or GRADERS[recipe].size, read)
    announce(dataset)
    require(dataset.grade_columns, "The data has no grades. Add a grade column to sequences.csv.")
    dataset = dataset.subset(i for i, sequence in enumerate(dataset) if sequence.grades)
    description: dict[str, Any] = {
        "settings": settings,
        "size": dataset.size,
        "pixels": asdict(dataset.pixels),
        "selection": asdict(selection.Selection.learn(dataset, at)),
        "columns": {},
    }
    model = GradeModel(description, choose_runtime(device), pretrained=True)
    added, known = load_extra(extra, dataset)
    require(not added or added.grade_columns, "--extra has no grades to learn from.")
    parts = [_usable(model, part) for part in ([dataset, added] if added else [dataset])]
    sequences = [part[i] for part, rows, _ in parts for i in rows]
    features = torch.cat([found for *_, found in parts])
    description["feature_shape"] = features.shape[1:]
    groups = np.concatenate(
        [p.groups[list(r)] + n * len(dataset) for n, (p, r, _) in enumerate(parts)]
    )
    real = len(parts[0][1])
    measurable = np.concatenate([~known[list(parts[0][1])], np.zeros(len(sequences) - real, bool)])
    scores = {}
    for column in dataset.grade_columns:
        have = np.flatnonzero([column in sequence.grades for sequence in sequences])
        values = [sequences[i].grades[column] for i in have]
        names = selection.grade_order(column, values, grade_order)
        labels = torch.tensor([names.index(value) for value in values])
        examples = Examples(features[have], labels, groups[have], measurable[have])
        head, temperature, found = fit_column(model, examples, len(names), seed)
        model.heads.append(head)
        description["columns"][column] = {"grades": names, "temperature": temperature}
        scores[column] = {"held_out": bool(found), "synthetic": dataset.synthetic, **(found or {})}
        log.info("%s, best first: %s", column, ", ".join(names))
        few = "No score is given, and probabilities are uncalibrated: it takes 3 groups."
        for line in (
            _score_lines(scores[column], names) if found else [NOT_HELD_OUT if known.any() else few]
        ):
            log.info("%s", line)
    with atomic_folder(Path(out)) as folder:
        save_tensors(folder / WEIGHTS, model.state_dict())
        write_json(folder / "scores.json", scores)
        write_manifest(folder, GRADE_MODEL, description)
    return scores


def _settings(recipe: str, seed: int, variations: dict[str, Any]) -> dict[str, Any]:
    require_choice("--recipe", recipe, tuple(GRADERS))
    require_range("--seed", seed, 0, MAX_SEED)
    if recipe == "fast":
        require(not variations, f"--{next(iter(variations), '')} is for --recipe cnn-lstm.")
        return {"recipe": recipe, "seed": seed}
    settings = {"recipe": recipe, "seed": seed, **cnn_lstm.DEFAULTS, **variations}
    require_choice("--cell", settings["cell"], tuple(cnn_lstm.CELLS))
    require_choice("--loss", settings["loss"], tuple(cnn_lstm.LOSSES))
    require_choice("--optimizer", settings["optimizer"], tuple(cnn_lstm.OPTIMIZERS))
    require_range("--epochs", variations.get("epochs"), 1, 10_000)
    return settings


def _usable(model: GradeModel, dataset: Dataset) -> tuple[Dataset, dict[int, Any], torch.Tensor]:
    rows, reasons = model.selection.rows(dataset)
    left_out = [f"{dataset[i].name} ({reason})" for i, reason in reasons.items()]
    require(len(rows) > 1, f"Too few sequences can be graded. {', '.join(left_out[:1])}")
    warn_of("Sequences left out", left_out)
    return dataset, rows, model.features(dataset, rows)


def _score_lines(scores: dict[str, Any], names: Sequence[str]) -> list[str]:
    kind = "synthetic sequences" if scores["synthetic"] else "sequences"
    return [
        f"Cross-validated over {scores['groups']} groups ({scores['sequences']} {kind}):",
        *(
            f"  {name.replace('_', ' ')} {with_interval(scores[name], scores[f'{name}_interval'])}"
            for name in ("accuracy", "quadratic_kappa", "balanced_accuracy")
        ),
        f"  always guessing the commonest grade: {scores['commonest_grade_accuracy']:.3f}",
        *matrix_lines(scores["confusion"], names),
    ]


def predict(
    model: PathLike | GradeModel,
    data: Data,
    out: PathLike | None = None,
    *,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> list[Graded]:
    """Grade every sequence. With `out`, also write that table, and a page with the frames."""
    paths = require_new_files(Path(out), ".html") if out else []
    loaded = model if isinstance(model, GradeModel) else GradeModel.load(model, device)
    dataset = load(data, loaded.size, read, loaded.pixels)
    results = loaded.grade(dataset)
    warn_of_notes(dataset)
    if paths:
        _write_table(paths[0], results, loaded.description["columns"])
        ordered = sorted(results, key=lambda r: (r.group, not r.ranks, list(r.ranks.values())))
        with atomic_file(paths[1]) as partial:
            page = render("grades.html", results=ordered, at=loaded.selection.at, strip=strip)
            partial.write_text(page, encoding="utf-8", errors="replace")
        log.info("Wrote model-labelled grades to %s, with %s.", paths[0], paths[1].name)
    log.info(
        "%d of %d sequences could not be graded.", sum(not r.grades for r in results), len(results)
    )
    return results


def _write_table(path: Path, results: Sequence[Graded], columns: dict[str, Any]) -> None:
    several, rows = len(columns) > 1, []
    header = ["sequence", "grade", "group"]
    for title, column in columns.items():
        prefix = f"{title}_" if several else ""
        header += [
            *[title] * several,
            f"{prefix}rank",
            *(f"{prefix}p_{g}" for g in column["grades"]),
        ]
    for result in results:
        grade = ",".join(f"{title}=" * several + value for title, value in result.grades.items())
        row: list[object] = [result.sequence, grade, result.group]
        for title, value in result.grades.items():
            chances = (round(p, 4) for p in result.probabilities[title].values())
            row += [*[value] * several, result.ranks[title], *chances]
        rows.append([*row, *[""] * (len(header) - len(row)), result.note])
    with atomic_file(path) as partial:
        write_table(partial, [*header, "note"], rows)
