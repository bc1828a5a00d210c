from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
import numpy as np
import pytest
import tifffile
import torch

from morphogen import MorphogenError, Run, TimeLapse, generate, load, simulate, train
from morphogen.data.timelapse import Pixels
from morphogen.data.writing import WRITERS, write_sequences
from morphogen.synthesis.copy_check import CopyCheck
from morphogen.synthesis.provenance import marks_of, seen
from morphogen.synthesis.run import draw, render
from morphogen.synthesis.settings import Steering
from morphogen.training.checkpoint import WEIGHTS, load_tensors, under

pytestmark = pytest.mark.usefixtures("windows")


def test_a_seed_gives_the_same_sequences_whatever_the_count(run):
    few, many = (generate(run, count=count, seed=4).array() for count in (2, 9))
    assert np.array_equal(few, many[:2])
    assert not np.array_equal(few, generate(run, count=2, seed=5).array())
    assert many.shape == (9, 8, 64, 64, 1)


def test_workers_keep_the_order_and_leave_the_thread_count_alone(run):
    before, made = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        made.append(generate(run, count=30, seed=4).array().astype(int))
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.get_num_threads).result() == threads
    torch.set_num_threads(before)
    assert np.abs(made[0] - made[1]).max() <= 1


@pytest.mark.parametrize("frames", [1, 70])
def test_any_number_of_frames(run, frames):
    assert generate(run, count=1, frames=frames).lengths.tolist() == [frames]


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_reads_back_as_synthetic_data(cli, run, tmp_path, format):
    assert cli("generate", run, "--out", tmp_path, "--count", 3, "--format", format)[0] == 0
    written, expected = load(tmp_path), generate(run, count=3)
    error = np.abs(written.array().astype(int) - expected.array()).mean()
    assert error <= (3 if format == "mp4" else 0)
    assert written.synthetic
    assert not written.notes
    for ours, theirs in zip(written, expected, strict=True):
        assert (list(ours.stages), ours.grades) == (theirs.stages, theirs.grades)
        assert ours.times == pytest.approx(theirs.times)
    assert (tmp_path / "preview.gif").is_file()


def write(folder, format, pixels, frames):
    sequence = TimeLapse("a", frames, np.array([0, 0.5, 1.0]), grades={"My score": "=1+1"})
    write_sequences(folder, [sequence], format, pixels, True, lambda: {"stage_names": []})
    return load(folder, 32)


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("format", ["tiff", "npz", "png", "gif"])
def test_deep_fluorescence_comes_back_in_its_own_scale(tmp_path, format, channels):
    pixels = Pixels(channels, "uint16", [100.0] * channels, [4100.0] * channels, channels > 1, 0.65)
    frames = np.broadcast_to(np.float32([0.2, 0.4, 0.8])[:channels], (3, 32, 32, channels))
    dataset = write(tmp_path, format, pixels, frames)
    assert dataset[0].frames[:, 0, 0].tolist() == [[51, 102, 204][:channels]] * 3
    assert list(dataset[0].grades.items()) == [("My score", "=1+1")]
    assert "'=1+1" in (tmp_path / "sequences.csv").read_text()
    if format in ("tiff", "npz"):
        (file,) = tmp_path.glob("a.*")
        stored = tifffile.imread(file) if format == "tiff" else np.load(file)["frames"]
        assert (stored.dtype, np.unique(stored).tolist()) == (
            np.uint16,
            [900, 1700, 3300][:channels],
        )
        alone = load(file, 32)
        assert (alone[0].times.tolist(), alone.pixels.micrometres) == ([0, 0.5, 1], 0.65)


def test_files_carry_what_viewers_need(tmp_path):
    frames = np.zeros((3, 32, 32, 3), np.float32)
    for format in ("tiff", "mp4"):
        (tmp_path / format).mkdir()
        write(tmp_path / format, format, Pixels(3), frames)
    with tifffile.TiffFile(tmp_path / "tiff/a.ome.tif") as tiff:
        assert tiff.series[0].axes == "TYXS"
        assert 'TimeIncrement="1800.0"' in tiff.ome_metadata
        assert "Synthetic" in tiff.ome_metadata
    with av.open(str(tmp_path / "mp4/a.mp4")) as video:
        codec = video.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


def test_output_is_not_overwritten(run, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(MorphogenError, match="not overwritten"):
        generate(run, tmp_path)


def test_steering_sets_the_labels_and_keeps_the_specimen(run):
    timelines = ["1-cell"] * 3 + ["morula"], ["1-cell", "2-CELL", "4-cell", "morula"]
    assert list(generate(run, count=1, timeline=timelines[0])[0].stages) == timelines[0]
    sampler = Run(run).sampler
    one, other = (sampler.draw(np.random.default_rng(1), 4, Steering(t)).inputs for t in timelines)
    assert np.array_equal(one["identity"], other["identity"])
    assert not np.array_equal(one["clock"], other["clock"])
    made = generate(run, count=5, grade="c", arrest="4-cell", hours=[0, 60, 130])
    assert {(s.grades["grade"], s.stages[-1], s.times[1]) for s in made} == {("C", "4-cell", 60)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeline": ["t9"]}, "no stage 't9'. It has 1-cell"),
        ({"grade": "Z"}, "no grade 'Z'"),
        ({"timeline": ["morula"], "frames": 2}, "must agree"),
        ({"count": 0}, "--count"),
        ({"frames": 10**6}, "--frames"),
        ({"hours": [2, 1]}, "rising"),
    ],
)
def test_bad_requests_leave_nothing_behind(run, tmp_path, options, message):
    with pytest.raises(MorphogenError, match=message):
        generate(run, tmp_path / "new", **options)
    assert not list(tmp_path.iterdir())


def test_freezing_changes_no_pixel(run):
    frozen = Run(run)
    plain = frozen.runtime.place(type(frozen.sampler)(frozen.sampler.config)).eval()
    plain.load_state_dict(under("sampler", load_tensors(run / WEIGHTS)[0]))
    specimens = draw(plain, 0, range(2), 3, Steering())
    assert torch.equal(*(render(s, frozen.runtime, specimens) for s in (frozen.sampler, plain)))


def test_a_near_copy_gives_its_place_and_course_to_another_specimen(run):
    model = Run(run)
    unscreened = generate(model, count=4, keep_copies=True)
    model.copies = replace(CopyCheck.of(unscreened.subset([1])), usual=torch.tensor([0.05]))
    screened = generate(model, count=4)
    unchanged = (screened.array() == unscreened.array()).reshape(4, -1).all(1)
    assert unchanged.tolist() == [True, False, True, True]
    assert np.array_equal(screened[1].times, unscreened[1].times)
    assert (screened[1].stages, screened[1].grades) == (unscreened[1].stages, unscreened[1].grades)
    assert screened.origin["copies_replaced"] == 1


def test_only_near_copies_that_were_asked_for_are_rendered_again(run):
    model = Run(run)
    batch = model.sampler.batch_size(model.runtime, 8, 64)
    second = generate(model, count=2, keep_copies=True).subset([1])
    model.copies = replace(CopyCheck.of(second), usual=torch.tensor([0.05]))
    rendered = []
    model.sampler.register_forward_hook(lambda _, __, clips: rendered.append(len(clips)))
    generate(model, count=1)
    assert rendered == [batch]
    two = generate(model, count=2).array()
    assert rendered == [batch, batch, 1]
    assert np.array_equal(two, generate(model, count=batch + 1).array()[:2])


def test_hours_far_beyond_the_training_data_are_named(run, caplog):
    generate(run, count=1, hours=[10, 100])
    assert "well outside" not in caplog.text
    generate(run, count=1, hours=[10, 1000])
    assert "such as 1000" in caplog.text


def test_a_run_that_makes_only_copies_says_so(run, monkeypatch):
    monkeypatch.setattr("morphogen.synthesis.run._PATIENCE", 12)
    monkeypatch.setattr(CopyCheck, "threshold", np.inf)
    with pytest.raises(MorphogenError, match="keeps making near-copies"):
        generate(run, count=1)


def test_provenance_knows_groups_at_another_size_and_under_other_names():
    embryos = simulate(18, 8)
    marks = marks_of(load([embryos[0], embryos[7]], 128))
    renamed = [replace(e, name=f"x{i}", group=f"g{i // 3}") for i, e in enumerate(embryos)]
    assert np.flatnonzero(seen(load(renamed), [marks])).tolist() == [0, 1, 2, 6, 7, 8]


def test_tganv2_is_normalised_across_whole_clips(embryos, tmp_path):
    model = Run(train(embryos, tmp_path, recipe="tganv2", steps=1, batch=2))
    normalised = []
    last_norm = model.sampler.generator.heads[-1][0]
    last_norm.register_forward_hook(lambda _, __, x: normalised.append(x.float().clone()))
    generate(model, count=16, keep_copies=True)
    assert torch.cat(normalised).var((0, 2, 3)).mean() == pytest.approx(1, abs=0.1)
