"""Self-contained HTML pages, in which users' text stays text."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from morphogen.data.timelapse import Array, as_rgb

_TEMPLATES = Environment(
    loader=PackageLoader("morphogen.report"), autoescape=True, undefined=StrictUndefined
)


def render(template: str, **content: Any) -> str:
    return _TEMPLATES.get_template(template).render(**content)


def write_page(path: Path, page: str) -> None:
    # File names that are not valid text must not cost the whole page.
    path.write_text(page, encoding="utf-8", errors="replace")


def data_url(picture: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64," + base64.b64encode(picture).decode()


def save_plot(folder: Path, name: str, svg: bytes) -> str:
    """Keep a plot in the folder's figures/, and return it as a picture that needs no file."""
    (folder / "figures").mkdir(exist_ok=True)
    (folder / "figures" / f"{name}.svg").write_bytes(svg)
    return data_url(svg, "svg+xml")


def strip(frames: Array) -> str:
    """Frames (T, H, W, C) side by side, as a picture that needs no file."""
    row = np.hstack(list(frames))
    buffer = io.BytesIO()
    Image.fromarray(row[..., 0] if row.shape[-1] == 1 else as_rgb(row)).save(buffer, "PNG")
    return data_url(buffer.getvalue())
