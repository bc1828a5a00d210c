"""A figure as a file's bytes, in the style that all reports share."""

import io
from warnings import catch_warnings, filterwarnings

from matplotlib import rc_context
from matplotlib.figure import Figure

from morphogen.report.tempo_figures import STYLE, label

__all__ = ["FORMATS", "STYLE", "figure_bytes", "label"]
# Without their dates, the same figure gives the same file.
_METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
FORMATS = tuple(_METADATA)


def figure_bytes(figure: Figure, format: str, dpi: float | None = None) -> bytes:
    buffer = io.BytesIO()
    with rc_context(STYLE), catch_warnings():
        if format == "svg":  # Whoever opens it draws them, in their own fonts.
            filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format=format, dpi=dpi or "figure", metadata=_METADATA[format])
    return buffer.getvalue()
