"""Extra training data, and which real groups it makes unfit for measuring."""

import numpy as np

from morphogen.data.loading import Data, load
from morphogen.data.summary import warn_of_notes
from morphogen.data.timelapse import Array, Dataset, Pixels
from morphogen.errors import require
from morphogen.synthesis.provenance import marks_of, seen

NOT_HELD_OUT = (
    "No score is given: the extra data comes from, or from a generator that saw, every labelled "
    "group, so none is held out. `morphogen benefit` measures the gain properly."
)


def require_same_channels(what: str, pixels: Pixels, real: Dataset) -> None:
    require(
        pixels.channels == real.pixels.channels,
        f"{what} has {pixels.channels} channels, and the data {real.pixels.channels}.",
    )


def load_extra(extra: Data | None, real: Dataset) -> tuple[Dataset | None, Array]:
    """The extra data, and for each real sequence whether the extra data knows of its group."""
    if extra is None:
        return None, np.zeros(len(real), bool)
    dataset = load(extra, real.size, scale=real.pixels)
    require_same_channels("--extra", dataset.pixels, real)
    warn_of_notes(dataset)
    if dataset.origin:
        return dataset, seen(real, dataset.origin["trained_on"])
    names = {sequence.group.casefold() for sequence in dataset} - {""}
    same_name = np.array([sequence.group.casefold() in names for sequence in real])
    return dataset, seen(real, [marks_of(dataset)]) | same_name
