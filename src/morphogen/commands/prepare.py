import logging
from pathlib import Path

from morphogen.data.options import DEFAULT_SIZE, MAX_SIZE, MIN_SIZE, ReadOptions
from morphogen.data.store.preparing import CONTACT_SHEET, write_prepared
from morphogen.data.store.refreshing import as_prepared
from morphogen.data.summary import announce
from morphogen.data.timelapse import Dataset
from morphogen.errors import require, require_range
from morphogen.storage import PathLike, claim

log = logging.getLogger(__name__)


def prepare(
    data: PathLike, out: PathLike, *, size: int | None = None, read: ReadOptions | None = None
) -> Dataset:
    """Decode DATA once into `out`, with tables and a contact sheet that show how it was read.

    Args:
        data: A raw folder, or one stack or video.
        out: A new folder. An earlier result of the same call is brought up to date.
        size: The side of the square frames, 64 by default.
        read: How to read the files, where they alone do not say.

    Returns:
        The prepared dataset.

    Raises:
        MorphogenError: The data cannot be read without doubt, or `out` holds something else.
    """
    source = Path(data)
    folder = Path(out)
    options = read or ReadOptions()
    require_range("--size", size, MIN_SIZE, MAX_SIZE)
    require(
        not folder.resolve().is_relative_to(source.resolve()),
        f"{folder} lies inside {source}, which is never written to. Choose another --out.",
    )
    with claim(folder):
        write_prepared(source, options, folder, size or DEFAULT_SIZE)
    dataset = as_prepared(folder).dataset()
    announce(dataset)
    if options.split:
        log.warning("All splits were prepared. Give --split to the command that uses them.")
    log.info("Check the result in %s", folder / CONTACT_SHEET)
    return dataset
