import logging
from pathlib import Path

from morphogen.data import cache
from morphogen.data.loading import is_current, read_into, same_reading
from morphogen.data.options import DEFAULT_SIZE, ReadOptions
from morphogen.data.pictures import save_contact_sheet
from morphogen.data.summary import announce
from morphogen.data.timelapse import Dataset
from morphogen.errors import require, require_range
from morphogen.storage import PathLike, atomic_folder, kind_of, require_free

log = logging.getLogger(__name__)


def prepare(
    data: PathLike, out: PathLike, *, size: int | None = None, read: ReadOptions | None = None
) -> Dataset:
    """Decode DATA once into `out`, with tables and a contact sheet that show how it was read."""
    source, folder, options = Path(data), Path(out), read or ReadOptions()
    size = size or DEFAULT_SIZE
    require_range("--size", size, 16, 1024)
    require(source.exists(), f"{source} does not exist.")
    require(
        not folder.resolve().is_relative_to(source.resolve()),
        f"{folder} lies inside {source}, which is never written to. Choose another --out.",
    )
    again = kind_of(folder) == cache.KIND and same_reading(folder, source, size, options)
    if not again:
        require_free(folder)
    if not (again and is_current(folder)):
        require(
            not again or cache.is_untouched(folder),
            f"{source} has changed, but {folder} has files that you added or edited. "
            "Choose another --out.",
        )
        with atomic_folder(folder) as partial:
            dataset = read_into(partial, source, size, options)
            cache.write_tables(dataset, partial)
            save_contact_sheet(partial / "contact-sheet.png", [s.frames for s in dataset])
            notes = "".join(f"{note}\n" for note in dataset.notes)
            (partial / "notes.txt").write_text(notes, encoding="utf-8", errors="replace")
            cache.seal(partial)
    dataset = cache.open_prepared(folder)
    announce(dataset)
    if options.split:
        log.warning("All splits were prepared. Give --split to the command that uses them.")
    log.info("Check the result in %s", folder / "contact-sheet.png")
    return dataset
