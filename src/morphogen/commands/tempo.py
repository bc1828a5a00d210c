"""`tempo`: compare conditions by how fast their specimens develop."""

import logging
import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from morphogen.ageing import wording
from morphogen.ageing.analysis import analyse
from morphogen.ageing.design import Design, choose_design
from morphogen.ageing.measuring import measure
from morphogen.ageing.onsets import Stages
from morphogen.ageing.results import Tempo
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.store.prepared import PreparedManifest
from morphogen.data.summary import announce
from morphogen.data.timelapse import Dataset
from morphogen.storage import PathLike, kind_of, output_folder

_SIZE = 96  # Twice the view that is measured, which leaves room to zoom in on the specimen.
log = logging.getLogger(__name__)


def tempo(
    data: Data,
    out: PathLike | None = None,
    *,
    by: str | None = None,
    reference: str | None = None,
    model: PathLike | None = None,
    read: ReadOptions | None = None,
) -> Tempo:
    """Give every frame an age, every specimen a tempo and a fate, and compare the conditions.

    Args:
        data: A folder, raw or prepared, or arrays or time-lapses. It needs no labels.
        out: A new folder for the tables, the figures and report.html.
        by: The column that names the conditions: a condition, a grade, or "group". Without it,
            each specimen is compared with the rest.
        reference: The condition whose tempo is 1. By default it is the one named like a control,
            or else the largest.
        model: A stage model. Its onsets, or else those of any labels, are compared too.
        read: How to read `data`.

    Returns:
        The answer, with the figures of each condition, specimen and frame.

    Raises:
        MorphogenError: `out` is taken, `by` or `reference` is not in the data, or there is too
            little to compare.
    """
    with output_folder(out) if out else nullcontext() as folder:
        dataset = _load(data, read)
        announce(dataset)
        design = choose_design(dataset, by, None if reference is None else str(reference))
        if by is not None and reference is None:
            log.info("The reference is %s. Choose another with --reference.", design.reference)
        stages = _predicted_stages(model, data, read, design) if model else Stages.of(dataset)
        measured = measure(dataset)
        result = analyse(dataset, measured, design, stages)
        if folder:
            from morphogen.report.tempo import write_report

            write_report(folder, result, dataset, measured.region, model_labelled=bool(model))
    log.info("%s %s", result.answer, wording.abnormal_counts(result))
    for caution in result.cautions:
        log.info("Note: %s", caution)
    if out:
        log.info("Open %s", Path(out) / "report.html")
    return result


def _load(data: Data, read: ReadOptions | None) -> Dataset:
    dataset = load(data, None if _is_decoded(data) else _SIZE, read)
    # The size is not the user's choice, and enlarging loses nothing.
    return replace(dataset, notes=[note for note in dataset.notes if "enlarged to" not in note])


def _is_decoded(data: Data) -> bool:
    """Such data keeps its own size, since another would cost a second decoding."""
    if isinstance(data, str | os.PathLike):
        return kind_of(Path(data)) == PreparedManifest.kind
    return isinstance(data, Dataset)


def _predicted_stages(
    model: PathLike, data: Data, read: ReadOptions | None, design: Design
) -> Stages:
    from morphogen.commands import stage  # Here, since only this needs PyTorch.

    loaded = stage.StageModel.load(model)
    dataset = load(data, loaded.size, read, loaded.pixels)
    # The model expects one pace of sequences with the same conditions, so it must know these.
    sequences = [
        replace(sequence, conditions={**sequence.conditions, design.by or "": condition})
        for sequence, condition in zip(dataset, design.conditions, strict=True)
    ]
    staged = stage.predict(loaded, replace(dataset, sequences=sequences))
    return Stages(loaded.stage_names, [one.onsets for one in staged])
