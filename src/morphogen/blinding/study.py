"""Which sequences a blind test shows, in which order, and its key."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.data.tables import read_columns, write_table
from morphogen.data.timelapse import Array, Dataset, TimeLapse, evenly
from morphogen.errors import require
from morphogen.storage import Manifest

REAL = "real"
GENERATED = "generated"
KEY = "key.csv"


@dataclass(frozen=True, kw_only=True)
class BlindManifest(Manifest):
    kind = "blind test"
    remedy = "Restore the folder from a backup. Answers cannot be scored without it."

    study: str  # In the page and in every answer, so that no other test's answers are scored.
    clips: int
    frames: int
    size: int


@dataclass(frozen=True, eq=False)
class Clip:
    truth: str
    sequence: str
    frames: Array


def new_study_name() -> str:
    return f"study-{secrets.token_hex(4)}"


def choose_real(dataset: Dataset, count: int, frames: int, rng: np.random.Generator) -> Array:
    """Up to `count` sequences, of as many groups as possible.

    Shorter ones are left out, since a repeated frame would give them away.
    """
    candidates = rng.permutation(np.flatnonzero(dataset.lengths >= frames))
    require(len(candidates), f"No real sequence has {frames} frames. Give a smaller --frames.")
    taken = np.zeros(len(dataset), int)
    turns = []
    for group in dataset.groups[candidates]:
        turns.append(taken[group])
        taken[group] += 1
    return candidates[np.argsort(turns, kind="stable")[:count]]


def shuffled_clips(
    real: Sequence[TimeLapse], generated: Sequence[TimeLapse], frames: int, rng: np.random.Generator
) -> list[Clip]:
    clips = [
        Clip(truth, sequence.name, np.asarray(sequence.frames[evenly(len(sequence), frames)]))
        for truth, sequences in ((REAL, real), (GENERATED, generated))
        for sequence in sequences
    ]
    return [clips[index] for index in rng.permutation(len(clips))]


def write_key(folder: Path, clips: Sequence[Clip]) -> None:
    rows = [(number, clip.truth, clip.sequence) for number, clip in enumerate(clips, 1)]
    write_table(folder / KEY, ["clip", "truth", "sequence"], rows)


def read_key(folder: Path, clips: int) -> tuple[list[str], list[str]]:
    """Each clip's truth and sequence, in the order of the page.

    Raises:
        MorphogenError: The key is missing, or does not fit the test.
    """
    path = folder / KEY
    require(path.is_file(), f"{path} is missing. Put the key back to score the answers.")
    table = read_columns(path, ["clip", "truth", "sequence"])
    cells = zip(table.cells("truth"), table.cells("sequence"), strict=True)
    rows = dict(zip(table.labels("clip"), cells, strict=True))
    ordered = [rows.get(str(number), ("", "")) for number in range(1, clips + 1)]
    truths = [truth.lower() for truth, _ in ordered]
    require(set(truths) == {REAL, GENERATED}, f"{path} is damaged. Restore it from a backup.")
    return truths, [sequence for _, sequence in ordered]
