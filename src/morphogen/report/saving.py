"""A figure as a file's bytes, in the style that all reports share."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from warnings import catch_warnings, filterwarnings

from matplotlib import rc_context
from matplotlib.figure import Figure

from morphogen.errors import require
from morphogen.report.tempo_figures import STYLE, label
from morphogen.storage.claims import claim_file

__all__ = ["FORMATS", "STYLE", "figure_bytes", "label", "new_file"]
# Without their dates, the same figure gives the same file.
_METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
FORMATS = tuple(_METADATA)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Claim `path`, and yield a hidden one whose content appears there at the end.

    Raises:
        MorphogenError: `path` exists, or another command is writing it.
    """
    with claim_file(path) as workspace:
        require(not path.exists(), f"{path} already exists and is not overwritten.")
        with workspace.filling() as new:
            yield new / path.name
            workspace.commit([])


def figure_bytes(figure: Figure, format: str, dpi: float | None = None) -> bytes:
    buffer = io.BytesIO()
    with rc_context(STYLE), catch_warnings():
        if format == "svg":  # Whoever opens it draws them, in their own fonts.
            filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, dpi=dpi or "figure", metadata=_METADATA[format])
    return buffer.getvalue()
