"""A recording is one sequence, however many files hold it, and keeps its times and units."""

import json
from itertools import product

import numpy as np
import pytest
import tifffile
from files import flat, greys, specimen, stack
from instruments import (
    OME,
    grey,
    micro_manager_stack,
    ome_file,
    ome_image,
    plain_tiff,
    zarr_group,
    zarr_image,
)

from morphogen import MorphogenError, ReadOptions, load
from morphogen.data.recordings import open_recordings

HALF_HOURS = [0, 0.5, 1, 1.5]


def course(position=0, frames=range(4)):
    return [grey(t, position) for t in frames]


def test_ome_with_a_file_for_each_position(tmp_path):
    files = [f"run_Pos{p}.ome.tif" for p in range(3)]
    xml = "".join(ome_image(p, [file], 4) for p, file in enumerate(files))
    for p, file in enumerate(files):
        ome_file(tmp_path / file, xml, course(p))
    dataset = load(tmp_path, 32)
    assert greys(dataset) == {f"run_Pos{p}": course(p) for p in range(3)}
    assert (dataset[2].times.tolist(), dataset.pixels.micrometres) == (HALF_HOURS, 0.5)
    assert greys(load(tmp_path / files[1])) == {"run_Pos1": course(1)}


@pytest.mark.parametrize("holder", ["companion", "pointer", "every file"])
def test_ome_with_a_file_for_each_frame(tmp_path, holder):
    files = [f"embryo_T{t}.ome.tif" for t in (3, 2, 1, 0)]  # The names lie about the order.
    xml = ome_image(0, files, 1)
    if holder != "every file":
        (tmp_path / "embryo.companion.ome").write_text(f"{OME}>{xml}</OME>")
        xml = '<BinaryOnly MetadataFile="embryo.companion.ome"/>'
    for t, file in enumerate(files):
        if holder == "companion":
            plain_tiff(tmp_path / file, flat(grey(t)))
        else:
            ome_file(tmp_path / file, xml, [grey(t)])
    assert greys(load(tmp_path)) == {"embryo": course()}
    (tmp_path / files[2]).unlink()
    dataset = load(tmp_path, 32)
    assert dataset[0].times.tolist() == [0, 0.5, 1.5]
    assert files[2] in dataset.notes[0]


def test_a_renamed_ome_file_still_finds_its_pages(tmp_path):
    ome_file(tmp_path / "old.ome.tif", ome_image(0, ["old.ome.tif"], 4), course())
    (tmp_path / "old.ome.tif").rename(tmp_path / "new.ome.tif")
    assert greys(load(tmp_path)) == {"new": course()}


@pytest.mark.parametrize("split", ["one file", "by position", "continued"])
def test_micro_manager_stacks(tmp_path, split):
    files = {}
    for t, p, c in product(range(4), range(3), range(2)):
        ending = {"one file": "", "by position": f"_Pos{p}"}.get(split, f"_Pos{p}" + "_1" * (t > 1))
        files.setdefault(f"run_MMStack{ending}.ome.tif", []).append((t, p, c))
    for file, pictures in files.items():
        micro_manager_stack(tmp_path / file, pictures)
    dataset = load(tmp_path, 32)
    assert list(greys(dataset).values()) == [course(p) for p in range(3)]
    assert dataset[1].frames[3, 0, 0].tolist() == [grey(3, 1, 0), grey(3, 1, 1)]
    assert dataset[1].times == pytest.approx(np.add(HALF_HOURS, 0.01))


def test_a_stopped_acquisition_keeps_its_whole_frames(tmp_path):
    pictures = [(t, 0, c) for t, c in product(range(3), range(2))]
    micro_manager_stack(tmp_path / "run_MMStack.ome.tif", pictures[:-1])
    dataset = load(tmp_path, 32)
    assert greys(dataset) == {"run_MMStack": course(frames=range(2))}
    assert "lack a channel" in dataset.notes[0]


def test_renamed_acquisitions_stay_apart(tmp_path):
    for number in (1, 2):
        micro_manager_stack(tmp_path / f"embryo_{number}.ome.tif", [(t, 0, 0) for t in range(4)])
    assert greys(load(tmp_path)) == {"embryo_1": course(), "embryo_2": course()}


@pytest.mark.parametrize("version", [1, 2])
def test_micro_manager_metadata_file(tmp_path, version):
    for p in range(2):
        content = {"Summary": {"PixelSize_um": 0.65}}
        for t, c in product(range(3), range(2)):
            file = f"{'zyx'[t]}{'ab'[c]}.tif"  # Only the metadata gives these an order.
            plain_tiff(tmp_path / f"Pos{p}" / file, flat(grey(t, p, c)))
            record = {"ElapsedTime-ms": 3_600_000 * t * t + c, "FileName": file}
            if version == 1:
                content[f"FrameKey-{t}-{c}-0"] = record
            else:
                content[f"Coords-Pos{p}/{file}"] = {"FrameIndex": t, "ChannelIndex": c}
                content[f"Metadata-Pos{p}/{file}"] = record
        (tmp_path / f"Pos{p}/metadata.txt").write_text(json.dumps(content)[: -p or None])
    dataset = load(tmp_path, 32)
    assert greys(dataset) == {f"Pos{p}": course(p, range(3)) for p in range(2)}
    assert dataset[1].times == pytest.approx([0, 1, 4])
    assert (dataset.pixels.channels, dataset.pixels.micrometres) == (2, 0.65)


@pytest.mark.parametrize("layout", ["plate", "series"])
def test_ome_zarr(tmp_path, layout):
    pytest.importorskip("zarr")
    root = tmp_path / "run.ome.zarr"
    if layout == "plate":
        zarr_group(root, plate={"wells": [{"path": "A/1"}, {"path": "A/2"}]})
        zarr_group(root / "A")
    else:
        zarr_group(root, **{"bioformats2raw.layout": 3})
    for p in range(2):
        if layout == "plate":
            zarr_group(root / f"A/{p + 1}", well={"images": [{"path": "0"}]})
        zarr_image(root / (f"A/{p + 1}/0" if layout == "plate" else str(p)), p)
    dataset = load(tmp_path, 32)
    assert list(greys(dataset).values()) == [course(0), course(1)]
    assert (dataset[1].times.tolist(), dataset.pixels.micrometres) == (HALF_HOURS, 0.5)


def test_colour_czi_keeps_its_colours(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t in range(2):
            file.write(np.full((32, 32, 3), [10 + t, 100, 200], np.uint8), plane={"T": t})
    assert load(tmp_path)[0].frames[:, 5, 5].tolist() == [[200, 100, 10], [200, 100, 11]]


NAMED_CHANNELS = {
    "a.ome.tif": {"metadata": {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP", "RFP"]}}},
    "a.tif": {"imagej": True, "metadata": {"axes": "CYX", "mode": "composite"}},
}


@pytest.mark.parametrize("name", NAMED_CHANNELS)
def test_named_channels_are_not_time(tmp_path, name):
    tifffile.imwrite(tmp_path / name, stack([1, 2, 3]), **NAMED_CHANNELS[name])
    assert load(tmp_path)[0].frames[:, 0, 0].tolist() == [[1, 2, 3]]


def test_an_axis_of_positions_is_not_time(tmp_path):
    plain_tiff(
        tmp_path / "a.tif", np.stack([stack([1, 2]), stack([3, 4])]), metadata={"axes": "RTYX"}
    )
    assert greys(load(tmp_path)) == {"a/1": [1, 2], "a/2": [3, 4]}


def test_stacks_of_one_specimens_channels_are_joined(tmp_path):
    for p, (c, light) in product(range(2), enumerate(("BF", "GFP"))):
        plain_tiff(tmp_path / f"well{p}_{light}.tif", stack([grey(t, p, c) for t in range(5)]))
        plain_tiff(tmp_path / f"well{p}_mask.tif", stack([1] * 5))
    dataset = load(tmp_path)
    assert greys(dataset) == {f"well{p}": course(p, range(5)) for p in range(2)}
    assert dataset.pixels.channels == 2


@pytest.mark.parametrize("name", ["m{s}_part{part}", "m{s}_day{part}", "well{s}-{part:04}"])
def test_a_recording_in_parts_is_one_sequence(tmp_path, name):
    for s, part in product(range(2), range(3)):
        frames = [specimen(s, t / 3) for t in range(5 * part, 5 * part + 5)]
        file = tmp_path / f"{name.format(s=s, part=part + 1)}.tif"
        plain_tiff(file, np.stack(frames), metadata={"axes": "TYX"})
    dataset = load(tmp_path, 32)
    assert [s.times.tolist() for s in dataset] == [list(range(15))] * 2
    assert all((np.diff(values) > 0).all() for values in greys(dataset).values())


@pytest.mark.parametrize("name", ["movie{s}", "2021-03-0{s}_movie", "T{s}_movie"])
def test_numbered_recordings_of_different_specimens_stay_apart(tmp_path, name):
    for s in (1, 2, 3):
        frames = np.stack([specimen(s, t / 3) for t in range(5)])
        plain_tiff(tmp_path / f"{name.format(s=s)}.tif", frames)
    assert load(tmp_path).lengths.tolist() == [5, 5, 5]


def test_recordings_are_whole_and_as_deep_as_their_source(tmp_path):
    frames = np.random.default_rng(0).integers(4096, size=(5, 90, 120), dtype=np.uint16)
    plain_tiff(tmp_path / "a.tif", frames, compression="zlib")
    for data in (tmp_path, load(tmp_path), [frames]):
        (recording,) = open_recordings(data)
        assert (recording.shape, recording.dtype) == ((90, 120, 1), np.uint16)
        assert np.array_equal(np.stack(list(recording.frames([4, 0])))[..., 0], frames[[4, 0]])


@pytest.mark.parametrize(
    ("file", "frames", "channels", "seconds"),
    [
        ("cluster.nd2", [3], 2, [0.445, 11.086, 21.74]),
        ("CD_s_1_t_3_c_2_z_5.czi", [3], 2, [0, 60.025, 120.091]),
        ("tiles.czi", [1], 2, None),
        ("RGB-8bit.czi", [1], 3, None),
        ("PR2729_frameOrderCombinedScanTypes.lif", [2], 2, [0, 8.271]),
        ("1well-3C-2S-Zmix-T", [2, 2], 3, None),
        ("ndtiffv3.0_test", [5], 2, [0, 0.029, 3.836, 3.862, 3.896]),
    ],
)
def test_real_instruments(real_data, file, frames, channels, seconds):
    try:
        found = open_recordings(real_data / "instruments" / file, ReadOptions(plane=0))
    except MorphogenError as error:
        if "extra" in str(error):
            pytest.skip("The vendors' libraries are not installed.")
        raise
    assert ([len(one) for one in found], found[0].shape[-1]) == (frames, channels)
    assert found.timed == (seconds is not None)
    if seconds:
        assert found[0].times * 3600 == pytest.approx(seconds, abs=1e-3)
    if channels == 3 and file.endswith("czi"):
        assert found[0].frame(0).mean((0, 1)) == pytest.approx([13.8, 28.0, 14.8], abs=0.05)


def test_real_fields(real_data):
    names = ("plate", "yeast", "zebrafish")
    found = {r.name: r for name in names for r in open_recordings(real_data / "fields" / name)}
    lengths = {name: len(recording) for name, recording in found.items()}
    assert lengths == {"DLR00012647": 14, "xy0004": 10, "xy0012": 10, "B003": 60}
    assert np.diff(found["B003"].times) == pytest.approx(0.4, abs=0.01)
