import re

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import morphogen
from morphogen import MorphogenError, TimeLapse, simulate
from morphogen.report.montage import round_length


def texts(figure):
    return [text.get_text() for part in (figure, *figure.axes) for text in part.texts]


def test_names_times_and_stages_in_every_format(embryos, tmp_path):
    for ending in ("png", "SVG", "pdf"):
        morphogen.montage(
            embryos, tmp_path / f"a.{ending}", sequences=["simulated002", 0], frames=4
        )
    assert Image.open(tmp_path / "a.png").width == pytest.approx(180 / 25.4 * 300, abs=2)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    written = set(re.findall(r">([^<>]+)</text>", (tmp_path / "a.SVG").read_text()))
    assert {
        "simulated001",
        "simulated002",
        "0 h",
        "130 h",
        "1-cell",
        "blastocyst",
        "20 px",
    } <= written
    with pytest.raises(MorphogenError, match="not overwritten"):
        morphogen.montage(embryos, tmp_path / "a.png")


def test_the_scale_bar_and_intensities_are_true(tmp_path):
    stack = np.arange(1, 4, dtype=np.uint16)[:, None, None] * np.full((600, 1000), 1000, np.uint16)
    metadata = {"axes": "TYX", "unit": "um", "finterval": 600}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    figure = morphogen.montage(tmp_path / "a.tif")
    assert {"200 µm", "0 min", "20 min"} <= set(texts(figure))
    assert figure.axes[0].patches[0].get_width() == pytest.approx(200 / 500)
    shown = [axes.images[0].get_array() for axes in figure.axes]
    assert [frame.mean() for frame in shown] == [0, 128, 255]
    assert shown[0].shape[:2] == (384, 640)
    assert "1 mm" in texts(morphogen.montage(tmp_path / "a.tif", micrometres=3))


def test_a_time_that_was_not_recorded_stays_empty():
    embryo = simulate(1, 14, 16)[0]
    short = TimeLapse("$x^$ <b>", embryo.frames[:4], embryo.times[:4])
    figure = morphogen.montage(
        [embryo, short], sequences=[embryo.name, short.name], times=[12, 100]
    )
    assert [len(axes.images) for axes in figure.axes] == [1, 1, 1, 0]
    assert {"10 h", "100 h", "$x^$ <b>"} <= set(texts(figure))
    assert figure._repr_png_().startswith(b"\x89PNG")
    for options, why in (
        ({"times": [500]}, "at those times"),
        ({"sequences": ["nobody"]}, "No sequence is called nobody"),
        ({"sequences": [1]}, "no sequence 1"),
        ({"out": "a.jpg"}, "png, svg, pdf"),
    ):
        with pytest.raises(MorphogenError, match=why):
            morphogen.montage(embryo, **options)


def test_generated_sequences_say_so(run, tmp_path):
    morphogen.generate(run, tmp_path / "made", count=1, keep_copies=True)
    for made in (tmp_path / "made", morphogen.generate(run, count=1, keep_copies=True)):
        assert "Synthetic sequences" in texts(morphogen.montage(made, frames=2))


@given(st.floats(1e-3, 1e7))
def test_round_length(most):
    length = round_length(most)
    assert most / 2.5 <= length <= most * (1 + 1e-9)
    assert f"{length:.0e}"[0] in "125"
