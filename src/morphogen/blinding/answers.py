"""The files that raters download, also after a trip through a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphogen.blinding.study import GENERATED, REAL, BlindManifest
from morphogen.data.tables import read_columns
from morphogen.data.timelapse import Array
from morphogen.errors import require

_COLUMNS = ("answer", "clip", "study", "rater")
_CALLS = {REAL: 0.0, GENERATED: 1.0, "": np.nan}


def read_answers(paths: Sequence[Path], manifest: BlindManifest) -> dict[str, Array]:
    """For each rater and clip: 1 if it was called generated, 0 if real, and NaN for no answer.

    Raises:
        MorphogenError: A file is of another test or malformed, or a rater answers a clip twice.
    """
    calls: dict[str, Array] = {}
    spelling: dict[str, str] = {}
    places: dict[tuple[str, str], str] = {}
    numbers = {str(index + 1): index for index in range(manifest.clips)}
    for path in paths:
        require(path.is_file(), f"{path} is not a file of answers.")
        table = read_columns(path, _COLUMNS)
        for title in _COLUMNS:
            require(title in table, f"{path} has no column '{title}'. Is it from the test's page?")
        require(any(table.labels("answer")), f"{path} holds no answers.")
        cells = zip(*map(table.labels, _COLUMNS[:3]), table.cells("rater"), strict=True)
        for row, (answer, clip, study, name) in enumerate(cells):
            where = table.where(row)
            require(study.lower() == manifest.study, f"{where} is from another blind test.")
            require(clip in numbers, f"{where}: the test has no clip '{clip}'.")
            require(answer.lower() in _CALLS, f"{where}: '{answer}' is neither real nor generated.")
            rater = name or path.stem
            rater = spelling.setdefault(rater.casefold(), rater)
            require(
                (rater, clip) not in places,
                f"{rater} answers twice: in {places.get((rater, clip))} and {where}. "
                "Give one file for each rater, and each rater a name of their own.",
            )
            places[rater, clip] = where
            own = calls.setdefault(rater, np.full(manifest.clips, np.nan))
            own[numbers[clip]] = _CALLS[answer.lower()]
    return {rater: own for rater, own in calls.items() if not np.isnan(own).all()}
