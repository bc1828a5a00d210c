import struct
import tracemalloc
import zlib
from unittest import mock

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from files import flat, greys, save, save_all, stack
from PIL import Image

from morphogen import MorphogenError, ReadOptions, load
from morphogen.data.recordings import open_recordings

VALUES = [20, 60, 100, 140, 180]


def write_video(path, values, codec="libx264", options=None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 5, options)
        stream.codec_context.width = stream.codec_context.height = 32
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for frame in stack(values, shape=(32, 32, 3)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def write_gif(path, values):
    first, *rest = map(Image.fromarray, stack(values))
    first.save(path, save_all=True, append_images=rest)


def write_pages(path, values):
    for frame in stack(values):
        tifffile.imwrite(path, frame, append=True)


STACKS = {
    "plain.tif": lambda p, v: tifffile.imwrite(p, stack(v)),
    "pages.tiff": write_pages,
    "time as z.tif": lambda p, v: tifffile.imwrite(
        p, stack(v), imagej=True, metadata={"axes": "ZYX"}
    ),
    "time as c.tif": lambda p, v: tifffile.imwrite(
        p, stack(v), imagej=True, metadata={"axes": "CYX"}
    ),
    "a.ome.tif": lambda p, v: tifffile.imwrite(p, stack(v), metadata={"axes": "TYX"}),
    "a.npy": lambda p, v: np.save(p, stack(v)),
    "a.npz": lambda p, v: np.savez(p, anything=stack(v)),
    "a.gif": write_gif,
    "a.mp4": write_video,
    "a.MOV": write_video,
    "a.avi": lambda p, v: write_video(p, v, "mjpeg"),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("frames", [3, 4, 5])
@pytest.mark.parametrize("name", STACKS)
def test_time_is_never_read_as_colour(tmp_path, name, frames):
    STACKS[name](tmp_path / name, VALUES[:frames])
    dataset = load(tmp_path)
    (read,) = greys(dataset).values()
    assert read == pytest.approx(VALUES[:frames], abs=3)
    assert dataset.pixels.channels == 1


@pytest.fixture
def hyperstack(tmp_path):
    t, z, c = np.ogrid[:2, :5, :4]
    values = (100 * t + 10 * z + c).astype(np.uint8)
    array = np.broadcast_to(values[..., None, None], (2, 5, 4, 32, 32))
    metadata = {"axes": "TZCYX", "finterval": 90, "tunit": "min", "unit": "um"}
    tifffile.imwrite(tmp_path / "e.tif", array, imagej=True, resolution=(2, 2), metadata=metadata)
    return tmp_path


def test_hyperstack_messages_name_the_option(hyperstack):
    with pytest.raises(MorphogenError, match=r"e.tif has 5 focal planes.*--plane"):
        load(hyperstack)
    with pytest.raises(MorphogenError, match=r"4 channels.*--channel"):
        load(hyperstack, read=ReadOptions(plane=0))
    with pytest.raises(MorphogenError, match="--channel takes 0 to 3"):
        load(hyperstack, read=ReadOptions(plane=0, channel=[4]))


@pytest.mark.parametrize(("plane", "first"), [(2, [23, 21]), ("max", [43, 41])])
def test_hyperstack_choices(hyperstack, plane, first):
    dataset = load(hyperstack, read=ReadOptions(plane=plane, channel=[3, 1]))
    assert dataset[0].frames[:, 0, 0].tolist() == [first, [value + 100 for value in first]]
    assert dataset[0].times.tolist() == [0, 1.5]
    assert dataset.pixels.micrometres == 0.25


def test_unnamed_axes_need_the_option(tmp_path):
    np.save(tmp_path / "a.npy", np.stack([stack([1, 2, 3]), stack([4, 5, 6])]))
    with pytest.raises(MorphogenError, match="--axes"):
        load(tmp_path)
    assert greys(load(tmp_path, read=ReadOptions(axes="ZTYX", plane=1))) == {"a": [4, 5, 6]}


def test_every_position_in_a_file_is_a_sequence(tmp_path):
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as writer:
        for values in ([1, 2], [3, 4]):
            writer.write(stack(values), metadata={"axes": "TYX"})
    assert greys(load(tmp_path)) == {"plate/1": [1, 2], "plate/2": [3, 4]}


def brightening(dtype, top):
    frames = (
        np.linspace(0, 1, 32 * 32).reshape(32, 32) * np.linspace(0.25, 1, 6)[:, None, None] * top
    )
    frames[2, 5, 5] = 60000
    return frames.astype(dtype)


@pytest.mark.parametrize("kind", ["tiff", "float", "png", "colour png"])
def test_deep_images_share_one_robust_scale(tmp_path, kind):
    frames = brightening(np.float32, 0.003) if kind == "float" else brightening(np.uint16, 4095)
    if kind.endswith("png"):
        for t, frame in enumerate(frames):
            values = np.dstack([frame] * 3) if kind == "colour png" else frame
            (tmp_path / f"t{t}.png").write_bytes(imagecodecs.png_encode(values))
    else:
        tifffile.imwrite(tmp_path / "a.tif", frames)
    dataset = load(tmp_path, 32)
    assert dataset[0].frames.mean((1, 2, 3)) == pytest.approx(np.linspace(32, 128, 6), abs=2)
    assert dataset.pixels.high[0] == pytest.approx(frames[-1].max(), rel=0.01)


def test_a_models_scale_is_applied_to_new_data(tmp_path):
    for name, top in (("bright", 4000), ("dim", 1000)):
        tifffile.imwrite(tmp_path / f"{name}.tif", brightening(np.uint16, top))
    dim = load(tmp_path / "dim.tif", scale=load(tmp_path / "bright.tif").pixels)
    assert dim.store.max() == pytest.approx(64, abs=2)


def test_mixed_depths_are_refused(tmp_path):
    save_all(tmp_path, {"a/1.png": 1, "a/2.png": flat(9, dtype=np.uint16)})
    with pytest.raises(MorphogenError, match=r"1.png is uint8 and a/2.png is uint16"):
        load(tmp_path)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_colour_modes_and_sizes_mix(tmp_path, suffix):
    red = Image.new("RGB", (40, 40), (200, 10, 10))
    for t, image in enumerate(
        [Image.new("L", (99, 99), 77), red, red.convert("RGBA"), red.quantize()]
    ):
        image.save(tmp_path / f"t{t}.{suffix}")
    assert load(tmp_path)[0].frames[:, 9, 9].tolist() == [[77] * 3] + [[200, 10, 10]] * 3


def test_exif_rotation(tmp_path):
    image, exif = flat(0), Image.Exif()
    image[:, :16], exif[274] = 255, 6
    save(tmp_path / "t1.jpg", image, exif=exif)
    frame = load(tmp_path, 32)[0].frames[0, ..., 0]
    assert (frame[:14].min() > 240, frame[18:].max() < 15) == (True, True)


def test_oblong_frames_are_padded_and_not_stretched(tmp_path):
    image = flat(30, (128, 256))
    image[32:96, 96:160] = 230
    rows, columns = np.nonzero(
        load(save_all(tmp_path, {"t1.png": image}))[0].frames[0, ..., 0] > 130
    )
    assert np.ptp(rows) == np.ptp(columns) == 15


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_resizing_does_not_alias(tmp_path, suffix):
    stripes = np.tile(np.uint8([0, 0, 255]), (501, 167))
    frame = load(save_all(tmp_path, {f"t1.{suffix}": stripes}))[0].frames[0, 4:-4, 4:-4]
    assert np.abs(frame - 85.0).max() < 16


def test_damaged_files_are_named_and_the_rest_is_used(tmp_path):
    noise = np.random.default_rng(0).integers(255, size=(8, 64, 64), dtype=np.uint8)
    save_all(tmp_path, {"a/1.png": 1, "a/2.jpg": noise[0], "a/3.png": 3, "a/4.png": noise[0]})
    tifffile.imwrite(tmp_path / "cut.tif", noise, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "cut2.tif", noise)
    write_video(tmp_path / "broken.mp4", VALUES)
    damaged = ["a/2.jpg", "a/4.png", "cut.tif", "cut2.tif", "broken.mp4"]
    for name in damaged:
        content = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(content[: len(content) // 2])
    (tmp_path / "a/5.png").touch()
    dataset = load(tmp_path)
    assert greys(dataset) == {"a": [1, 3]}
    assert {file for file, *_ in dataset.unreadable} == {*damaged, "a/5.png"}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_500, 50_000])
def test_huge_frames_are_refused_from_their_header(tmp_path, side):
    save(tmp_path / "t1.png", 0)
    content = bytearray((tmp_path / "t1.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "t1.png").write_bytes(content)
    with pytest.raises(MorphogenError, match="limit"):
        load(tmp_path)


def test_endless_stacks_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((50_001, 5, 5), np.uint8))
    with pytest.raises(MorphogenError, match="50,001 frames; the limit"):
        load(tmp_path)


def test_pickles_are_not_opened(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(MorphogenError, match=r"Nothing .* could be read"):
        load(tmp_path)


def test_ome_zarr_through_bioio(tmp_path):
    writers = pytest.importorskip("bioio_ome_zarr.writers")
    array = stack(VALUES)[:, None, None]
    writer = writers.OMEZarrWriter(
        store=str(tmp_path / "a.ome.zarr"), level_shapes=array.shape, dtype=array.dtype
    )
    writer.write_full_volume(array)
    assert greys(load(tmp_path)) == {"a": VALUES}


def background(frames, side):
    return np.random.default_rng(0).normal(1000, 30, (frames, side, side)).astype(np.uint16)


@pytest.mark.parametrize("level", [20_000, 65_535])
def test_a_small_bright_cell_survives(tmp_path, level):
    frames = background(3, 1024)
    frames[:, 499:509, 499:509] = level
    frames[:, 10, 10] = 60_000  # A hot pixel.
    tifffile.imwrite(tmp_path / "a.tif", frames, photometric="minisblack")
    frame = load(tmp_path)[0].frames[1, ..., 0].astype(int)
    assert frame[31, 31] - np.median(frame) > 60
    assert frame[0, 0] - np.median(frame) < (frame[31, 31] - np.median(frame)) / 20


@pytest.mark.parametrize(("level", "struck"), [(65_535, [30]), (40_000, [0]), (65_535, range(60))])
def test_a_few_saturated_pixels_do_not_flatten_the_rest(tmp_path, level, struck):
    frames = background(60, 128) + np.arange(128, dtype=np.uint16) * 5
    frames[list(struck), 50:54, 50:54] = level
    tifffile.imwrite(tmp_path / "a.tif", frames)
    assert np.ptp(load(tmp_path)[0].frames[5, 40:]) > 180


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_miniswhite_is_the_same_at_every_depth(tmp_path, dtype):
    frames = np.broadcast_to(np.linspace(0, 255, 32).astype(dtype), (5, 32, 32))
    tifffile.imwrite(tmp_path / "a.tif", frames, photometric="miniswhite")
    assert load(tmp_path, 32)[0].frames[0, 0, [0, -1], 0].tolist() == [255, 0]


def test_nan_pixels_are_named(tmp_path):
    frames = background(5, 32).astype(np.float32)
    frames[1, 3, 3] = frames[3] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", frames)
    dataset = load(tmp_path, 32)
    assert dataset[0].times.tolist() == [0, 1, 2, 4]
    assert "a.tif (unreadable: all its pixels are NaN)" in dataset.notes[0]
    assert "NaN or infinite pixels" in dataset.notes[1]


@pytest.mark.parametrize("layout", ["gray16le", "yuv444p12le", "gbrp12le"])
def test_deep_video_keeps_its_depth(tmp_path, layout):
    ramp = np.broadcast_to(np.arange(32, dtype=np.uint16) * 32 + 9000, (32, 32))
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 5, width=32, height=32, pix_fmt=layout)
        for _ in range(3):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(ramp), "gray16le")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    dataset = load(tmp_path, 32)
    assert (dataset.pixels.dtype, dataset.pixels.channels) == ("uint16", 1)
    assert len(np.unique(dataset.store)) > 25  # In 8 bits, the ramp would have 5 levels.


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv"])
def test_any_frame_of_a_video_can_be_asked_for(tmp_path, suffix):
    values = list(range(20, 220, 5))
    write_video(tmp_path / f"a.{suffix}", values, options={"g": "8"})
    (recording,) = open_recordings(tmp_path)
    asked = [30, 3, 39, 17, 18, 0]
    found = [recording.frame(index)[5, 5, 0] for index in asked]
    assert found == pytest.approx([values[index] for index in asked], abs=2)


def test_stacks_stream(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stack(np.arange(400) % 256))
    tracemalloc.start()
    with mock.patch("morphogen.data.parallel.cores", return_value=1):
        dataset = load(tmp_path, 512)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < dataset.store.nbytes / 4
