"""The user's own places, and what `crop` writes."""

import numpy as np
import pytest
import tifffile
from fields import discs, field, rows, save_stack, still
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import morphogen
from morphogen import MorphogenError, crop
from morphogen.cli import main
from morphogen.cropping.cutting import Window, cut

pytestmark = pytest.mark.usefixtures("windows")

CENTRES = [(50, 40), (110, 100)]
FRAMES = discs(still(CENTRES, 4), np.linspace(9, 12, 4))


def with_boxes(tmp_path, text, data=None, **options):
    (tmp_path / "boxes.csv").write_text(text, encoding="utf-8")
    return crop(data or [field(FRAMES)], tmp_path / "out", boxes=tmp_path / "boxes.csv", **options)


@pytest.mark.parametrize(
    ("axes", "frames"),
    [
        ("TYX", FRAMES[..., 0].astype(np.uint16) * 200),
        ("TYXS", FRAMES // np.array([1, 2, 3], np.uint8)),
        ("TCYX", (FRAMES * np.array([0.5, 0.01], np.float32)).transpose(0, 3, 1, 2)),
    ],
)
def test_output_has_the_sources_pixels_times_and_scale(tmp_path, axes, frames):
    save_stack(tmp_path / "in" / "dish.ome.tif", frames, axes)
    cropped = with_boxes(tmp_path, "name,x,y,width\nfirst,50,40,32\n", tmp_path / "in")
    with tifffile.TiffFile(tmp_path / "out" / "first.ome.tif") as tiff:
        written = tiff.asarray()
        assert 'PhysicalSizeX="0.5"' in tiff.ome_metadata
    assert written.dtype == frames.dtype
    window = np.s_[:, :, 24:56, 34:66] if axes == "TCYX" else np.s_[:, 24:56, 34:66]
    assert np.array_equal(written, frames[window])
    assert cropped.frames(0).shape[:3] == (4, 32, 32)
    dataset = morphogen.load(cropped, size=32)
    assert dataset.timed
    assert dataset[0].times.tolist() == [0, 2, 4, 6]
    assert dataset[0].conditions == {"field": "dish"}
    assert not dataset.notes


def test_places_given_back_make_the_same_crops_and_edits_count(tmp_path, capsys):
    save_stack(tmp_path / "in" / "dish.ome.tif", FRAMES[..., 0])
    with pytest.raises(SystemExit, match="0"):
        main(["crop", str(tmp_path / "in"), "--out", str(tmp_path / "first")])
    assert "dish.png" in capsys.readouterr().out
    assert Image.open(tmp_path / "first" / "overview" / "dish.png").width > 1000
    lines = (tmp_path / "first" / "places.csv").read_text().splitlines()
    assert lines[0] == "sequence,field,time,x,y,width"
    assert [line.split(",")[2] for line in lines[1:]] == ["0", "2", "4", "6"] * 2

    again = with_boxes(tmp_path, "\n".join(lines[:-1]), tmp_path / "in")
    assert (again.folder / "places.csv").read_text().splitlines() == lines[:-1]
    for name, length in (("dish_1", 4), ("dish_2", 3)):
        first = tifffile.imread(tmp_path / "first" / f"{name}.ome.tif")
        assert np.array_equal(tifffile.imread(again.folder / f"{name}.ome.tif"), first[:length])


@pytest.mark.parametrize(
    "text",
    [
        "x,y,width,height\n50,40,30,20\n",
        "My boxes\n\nX;Y;Width\n50,0;40,0;30\n",
        "xmin\tymin\txmax\tymax\n35\t30\t65\t50\n",
        " ,Area,BX,BY,Width,Height\n1,300,35,30,30,20\n",
        "field,x,y,diameter\nDISH,50,40,24\n",
    ],
)
def test_boxes_as_tools_write_them(tmp_path, text):
    cropped = with_boxes(tmp_path, text)
    assert np.array_equal(cropped.frames(0), FRAMES[:, 25:55, 35:65])


@pytest.mark.parametrize("drawn_on", [0, -1])
def test_fixed_points_move_with_the_field(tmp_path, drawn_on):
    steps = [0, 3, 14, 16]
    frames = np.array([np.roll(frame, step, 1) for frame, step in zip(FRAMES, steps, strict=True)])
    text = "x,y\n" + "".join(f"{x + steps[drawn_on]},{y}\n" for x, y in CENTRES)
    cropped = with_boxes(tmp_path, text, [field(frames)], size=30)
    assert np.abs(cropped.crops[0].centres - [(50 + step, 40) for step in steps]).max() < 0.3


def test_trackmate_spots_in_microns(tmp_path):
    save_stack(tmp_path / "in" / "dish.ome.tif", FRAMES[..., 0], micrometres=0.5)
    text = """LABEL,ID,TRACK_ID,QUALITY,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME,RADIUS
Label,Spot ID,Track ID,Quality,X,Y,Z,T,Frame,Radius
Label,Spot ID,Track ID,Quality,X,Y,Z,T,Frame,R
,,,(quality),(micron),(micron),(micron),(sec),,(micron)
ID7,7,0,9.1,27,20,0,21600,3,6
ID5,5,0,9.1,25,20,0,7200,1,6
ID9,9,,2.0,60,60,0,7200,1,6
"""
    cropped = with_boxes(tmp_path, text, tmp_path / "in")
    (track,) = cropped.crops
    assert track.times.tolist() == [2, 4, 6]
    assert track.centres.tolist() == [[50, 40], [52, 40], [54, 40]]
    assert cropped.width == 30
    assert any(note.endswith("not cut: 7") for note in cropped.notes)


@pytest.mark.parametrize("form", ["labels", "binary", "each frame"])
def test_masks(tmp_path, form):
    masks = np.zeros((4, 160, 160), np.uint16)
    masks[:, 30:51, 40:61] = 7
    masks[:, 95:106, 105:116] = 7 if form == "binary" else 300
    tifffile.imwrite(
        tmp_path / "mask.tif", masks if form == "each frame" else masks[0], photometric="minisblack"
    )
    cropped = crop([field(FRAMES)], tmp_path / "out", boxes=tmp_path / "mask.tif")
    assert np.abs([one.centres for one in cropped.crops] - still(CENTRES, 4)).max() < 0.3
    assert cropped.width == 27


def test_masks_that_are_numbered_anew_are_refused(tmp_path):
    masks = np.zeros((4, 160, 160), np.uint8)
    masks[:, 30:51, 40:61] = np.array([1, 1, 2, 2])[:, None, None]
    masks[:, 90:111, 100:121] = np.array([2, 2, 1, 1])[:, None, None]
    np.save(tmp_path / "masks.npy", masks)
    with pytest.raises(MorphogenError, match="must keep its label"):
        crop([field(FRAMES)], tmp_path / "out", boxes=tmp_path / "masks.npy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,area\na,3\n", "needs the columns x and y"),
        ("x,y\n5,abc\n", "column 'y'"),
        ("x,y\n5,\n", "line 2: the place is blank"),
        ("x,y\n500,5\n", "line 2: the place lies outside dish"),
        ("name,x,y\na,5,5\na,9,9\n", "line 3: a has several places"),
        ("name,time,x,y\na,0,5,5\na,30,9,9\n", "line 3: dish has no such frame"),
        ("field,x,y\nwell1,5,5\nwell2,9,9\n", "names none of the fields"),
        ("frame,x,y\n1,5,5\n1,50,50\n2,5,5\n", "which belong together"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    with pytest.raises(MorphogenError, match=message):
        with_boxes(tmp_path, text, size=20)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("count", "groups"), [(2, ["mother", ""]), (5, ["mother", "f1"])])
def test_groups_and_conditions(tmp_path, count, groups):
    fields = [field(FRAMES[:2], f"f{i}", conditions={"dose": str(i)}) for i in range(count)]
    fields[0] = field(FRAMES[:2], "f0", group="mother", conditions={"dose": "0"})
    with_boxes(tmp_path, "x,y,width\n50,40,20\n110,100,20\n", fields)
    written = rows(tmp_path / "out" / "sequences.csv")
    assert [row["group"] for row in written[::2]][:2] == groups
    assert written[3] == {"sequence": "f1_2", "group": groups[1], "field": "f1", "dose": "1"}


def test_a_size_that_would_cut_specimens_off_scales_them(tmp_path):
    save_stack(tmp_path / "in" / "dish.ome.tif", FRAMES[..., 0])
    cropped = with_boxes(tmp_path, "x,y,width\n50,40,32\n", tmp_path / "in", size=16)
    means = FRAMES[:, 24:56, 34:66].reshape(4, 16, 2, 16, 2, 1).mean((2, 4))
    assert np.abs(cropped.frames(0) - means).max() <= 0.5
    with tifffile.TiffFile(cropped.folder / cropped.crops[0].file) as tiff:
        assert 'PhysicalSizeX="1.0"' in tiff.ome_metadata


def test_a_damaged_frame_is_named_and_left_out(tmp_path):
    (tmp_path / "in").mkdir()
    for index, frame in enumerate(FRAMES):
        Image.fromarray(frame[..., 0]).save(tmp_path / "in" / f"dish_t{index}.png")
    damaged = tmp_path / "in" / "dish_t2.png"
    damaged.write_bytes(damaged.read_bytes()[:2000])
    cropped = with_boxes(tmp_path, "x,y,width\n50,40,30\n", tmp_path / "in")
    assert np.array_equal(cropped.frames(0), FRAMES[[0, 1, 3], 25:55, 35:65])
    assert any("dish_t2.png" in note for note in cropped.notes)
    assert len(morphogen.load(cropped.folder)[0]) == 3


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(-30, 50), st.integers(-30, 50), st.integers(1, 20))
def test_a_window_holds_the_pixels_at_its_place(x, y, half):
    frame = np.arange(1, 401).reshape(20, 20, 1)
    expected = np.pad(frame[..., 0], 60)[
        60 + y - half : 60 + y + half, 60 + x - half : 60 + x + half
    ]
    window = cut(frame, np.array([x, y]), Window(2 * half, 2 * half))[..., 0]
    assert np.array_equal(window[expected > 0], expected[expected > 0])
    assert len(np.unique(window[expected == 0])) <= 1
