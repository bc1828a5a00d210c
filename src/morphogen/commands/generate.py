import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from morphogen.data.timelapse import Dataset, TimeLapse
from morphogen.data.writing import WRITERS, to_bytes, write_sequences
from morphogen.errors import require_choice
from morphogen.storage import PathLike, output_folder
from morphogen.synthesis.run import Run, Tally
from morphogen.synthesis.settings import Steering

log = logging.getLogger(__name__)


def generate(
    run: PathLike | Run,
    out: PathLike | None = None,
    *,
    count: int = 32,
    frames: int | None = None,
    format: str = "png",
    seed: int = 0,
    timeline: Sequence[str | int] = (),
    hours: Sequence[float] = (),
    grade: str | int | None = None,
    pace: float = 1.0,
    arrest: str | int | None = None,
    balance: bool = False,
    keep_copies: bool = False,
    device: str = "auto",
) -> Dataset | None:
    """Make new time-lapses with a trained run. docs/steering.md explains the steering options.

    Args:
        run: A run's folder, or a loaded `Run`.
        out: A new folder to write them to.
        count: How many. The nth depends on `seed`, and never on `count`.
        frames: Frames in each; by default the run's usual number.
        format: The files' format, where `out` is given.
        keep_copies: Do not replace near-copies of training sequences.

    Returns:
        The time-lapses in memory, or None if they were written to `out`.

    Raises:
        MorphogenError: The run cannot do what is asked, or `out` is taken.
    """
    require_choice("--format", format, tuple(WRITERS))
    steering = Steering(tuple(timeline), tuple(hours), grade, pace, arrest, balance)
    tally = Tally()
    result = None
    with ExitStack() as stack:
        folder = None if out is None else stack.enter_context(output_folder(out))
        model = run if isinstance(run, Run) else Run(run, device)
        if not model.manifest.finished:
            log.warning(
                "%s is not fully trained, so its best weights so far are used. "
                "Repeat its train command to resume.",
                model.folder,
            )
        sequences = model.sequences(count, frames, seed, steering, not keep_copies, tally)
        stack.callback(sequences.close)
        origin = partial(model.origin, seed, steering, tally)
        if folder is None:
            result = replace(_in_memory(model, sequences, count), origin=origin())
        else:
            write_sequences(folder, sequences, format, model.pixels, model.manifest.timed, origin)
    if out is not None:
        log.info("Wrote %s sequences. Look at %s", f"{count:,}", Path(out) / "preview.gif")
    if not keep_copies and model.copies.threshold:
        log.info("Replaced %d near-copies of training sequences.", tally.replaced)
    elif not keep_copies:
        log.warning("The run saw under 3 specimens, too few to tell copies from new ones.")
    return result


def _in_memory(model: Run, sequences: Iterable[TimeLapse], count: int) -> Dataset:
    store = None
    kept = []
    content = hashlib.sha256()
    for index, sequence in enumerate(sequences):
        if store is None:
            store = np.empty((count, *sequence.frames.shape), np.uint8)
        store[index] = to_bytes(sequence.frames)
        content.update(store[index, -1].data)
        kept.append(replace(sequence, frames=store[index], files=[sequence.name] * len(sequence)))
    assert store is not None
    return Dataset(
        kept,
        store.reshape(-1, *store.shape[2:]),
        np.arange(count) * store.shape[1],
        model.pixels,
        model.manifest.stage_names if kept[0].stages else [],
        model.manifest.timed,
        content.hexdigest(),
    )
