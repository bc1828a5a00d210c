"""`label`: mark onsets and grades in the browser."""

import logging
import os
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

from morphogen.app.book import Book
from morphogen.app.naming import checked_names
from morphogen.app.serving import LOOPBACK, LabelPage, listen
from morphogen.app.session import Session
from morphogen.app.table_file import TableFile
from morphogen.data.annotations.finding import usual_tables
from morphogen.data.loading import Data, load
from morphogen.data.options import ReadOptions
from morphogen.data.summary import announce, warn_of
from morphogen.errors import require, require_choice, require_range
from morphogen.storage import PathLike

_SIZE = 96  # That of `stage train`, so that both use the same cached frames and features.
_TABLE = "onsets.csv"
log = logging.getLogger(__name__)


def label(
    data: Data,
    out: PathLike | None = None,
    *,
    stages: Sequence[str] = (),
    grades: Sequence[str] = (),
    port: int | None = None,
    browser: bool = True,
    wait: bool = True,
    device: str = "auto",
    read: ReadOptions | None = None,
) -> LabelPage:
    """Open a page on which to mark onsets and grades, helped by a model's proposals.

    Args:
        data: The time-lapses. Their labels are shown and kept.
        out: The CSV file that every change is saved to. By default, onsets.csv in `data`.
        stages: The stages' names, earliest first. They can also be named in the page.
        grades: The grades' names.
        port: On the loopback. By default 8642, or any that is free.
        browser: Whether to open the page.
        wait: Serve until interrupted. Otherwise return at once, as suits a notebook.
        device: For the model: auto, cpu, cuda[:N] or mps.
        read: How to read the files.

    Returns:
        The page, with its `url`, its `table`, and `stop()`.

    Raises:
        MorphogenError: The data or the table cannot be read, the table cannot be written, a name
            is unfit, or the port is taken.
    """
    require_range("--port", port, 0, 65535)
    require_choice("--device", device.partition(":")[0], ("auto", "cpu", "cuda", "mps"))
    stage_names = checked_names(_listed(stages), "stage")
    grade_names = checked_names(_listed(grades), "grade")
    source = Path(data) if isinstance(data, str | os.PathLike) else None
    file = TableFile(Path(out) if out else _usual_table(source))
    listener = listen(port)
    try:
        dataset = load(data, _SIZE, read, keep_excluded=True)
        announce(dataset)
        book = Book(dataset, file, stage_names, grade_names)
        page = LabelPage(Session(source.resolve().name if source else "", book, device), listener)
    except BaseException:
        listener.close()
        raise
    log.info("Label at %s", page.url)
    log.info("Every change is saved to %s.%s", page.table, " Stop with Ctrl+C." if wait else "")
    if "SSH_CONNECTION" in os.environ:
        tunnel = f"{page.port}:{LOOPBACK}:{page.port}"
        log.info("From your own computer, first run: ssh -N -L %s THIS_MACHINE", tunnel)
    elif browser:
        Thread(target=webbrowser.open, args=(page.url,), daemon=True).start()  # It may block.
    if wait:
        _serve_until_interrupted(page, named_table=bool(out))
    return page


def _listed(names: Sequence[str]) -> Sequence[str]:
    return names.split(",") if isinstance(names, str) else names


def _usual_table(source: Path | None) -> Path:
    require(source, "Data in memory has no folder for its labels. Name a CSV file as `out`.")
    assert source is not None
    require(source.exists(), f"{source} does not exist.")
    folder = source if source.is_dir() else source.parent
    table = usual_tables(folder, os.listdir(folder)).get("onsets", folder / _TABLE)
    require(
        table.suffix.lower() == ".csv",
        f"{table} cannot be kept up to date. Save it as {_TABLE} instead, or give --out.",
    )
    return table


def _serve_until_interrupted(page: LabelPage, named_table: bool) -> None:
    with suppress(KeyboardInterrupt):
        page.wait()
    if page.session.full_model.is_running:
        log.info("Waiting for the training to end. Ctrl+C abandons it.")
    page.stop()
    entries = page.session.view(0).overview.sequences
    done = sum(entry.status == "done" for entry in entries)
    log.info("%d of %d sequences are labelled.", done, len(entries))
    warn_of("Sequences begun, not finished", [e.name for e in entries if e.status == "unfinished"])
    if named_table and page.table.exists():
        log.info("Other commands read these labels with --table %s", page.table)
