import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from morphogen.data.timelapse import Dataset, TimeLapse
from morphogen.data.writing import WRITERS, to_bytes, write_sequences
from morphogen.errors import require_choice
from morphogen.storage import PathLike, atomic_folder, require_free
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
    """Write new time-lapses to the folder `out`, or without one return them in memory."""
    require_choice("--format", format, tuple(WRITERS))
    steering = Steering(tuple(timeline), tuple(hours), grade, pace, arrest, balance)
    if out is not None:
        require_free(Path(out))
    model, tally, result = run if isinstance(run, Run) else Run(run, device), Tally(), None
    sequences = model.sequences(count, frames, seed, steering, not keep_copies, tally)
    timed = model.manifest["timed"]
    if not model.manifest["finished"]:
        log.warning("%s is not fully trained. Repeat its train command to resume.", model.folder)
    if out is None:
        result = _in_memory(model, sequences, count)
        result = replace(result, origin=model.origin(seed, steering, tally))
    else:
        with atomic_folder(Path(out)) as folder:
            write_sequences(
                folder,
                sequences,
                format,
                model.pixels,
                timed,
                lambda: model.origin(seed, steering, tally),
            )
        log.info("Wrote %s sequences. Look at %s", f"{count:,}", Path(out) / "preview.gif")
    if not keep_copies and model.copies.threshold:
        log.info("Replaced %d near-copies of training sequences.", tally.replaced)
    elif not keep_copies:
        log.warning("The run saw under 3 specimens, too few to tell copies from new ones.")
    return result


def _in_memory(model: Run, sequences: Iterable[TimeLapse], count: int) -> Dataset:
    store, kept, content = None, [], hashlib.sha256()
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
        model.manifest["stage_names"] if kept[0].stages else [],
        model.manifest["timed"],
        content.hexdigest(),
    )
