"""Finding specimens, and following them and the field."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from fields import discs, field, nearest, rows, still
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import morphogen
from morphogen import MorphogenError, crop, simulate_field
from morphogen.cropping.correlation import centred, highest
from morphogen.cropping.detection import SPOT
from morphogen.cropping.drift import measure_drift
from morphogen.cropping.following import follow
from morphogen.cropping.keys import Keys
from morphogen.cropping.linking import Track
from morphogen.cropping.motions import carried, carried_back
from morphogen.data.field_check import field_note

SMALL = {"count": 5, "frames": 6, "size": 224, "diameter": 36}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("embryos", {"touching": True}),
        ("colonies", {"colour": True}),
        ("seeds", {"bits": 16}),
        ("clumps", {}),
    ],
)
def test_finds_every_specimen_and_no_clutter_and_holds_it_steady(tmp_path, kind, options):
    truth = simulate_field(kind, drift=0.08, seed=1, **SMALL, **options)
    cropped = crop([truth.recording], tmp_path / "out")
    assert len(cropped.crops) == 5
    assert truth.diameters.max() <= cropped.width < 2.5 * truth.diameters.max()
    for centres, diameter in zip(truth.centres, truth.diameters, strict=True):
        errors = nearest(cropped, centres[-1]).centres - centres
        assert np.linalg.norm(errors[-1]) < diameter / 5
        assert np.linalg.norm(errors - errors[-1], axis=1).max() < 0.5


def test_frames_between_key_frames_are_steady_and_movers_are_followed(tmp_path):
    rng = np.random.default_rng(0)
    paths = still([(50, 50), (115, 45), (60, 110)], 40)
    paths[2, :, 0] += np.linspace(0, 45, 40)
    jumps = rng.integers(-12, 13, (40, 2))
    frames = discs(paths, 12)
    frames = np.array(
        [np.roll(f, jump[::-1], (0, 1)) for f, jump in zip(frames, jumps, strict=True)]
    )
    cropped = crop([field(frames)], tmp_path / "out", diameter=24)
    assert len(cropped.crops) == 3
    for centres in paths + jumps:
        assert np.abs(nearest(cropped, centres[-1]).centres - centres).max() < 1


def test_merging_vanishing_and_leaving_are_named_with_the_time(tmp_path):
    paths = still([(40, 40), (62, 40), (140, 45), (50, 130), (130, 130)], 12)
    paths[4, :, 0] += 9 * np.arange(12)
    radii = np.full((5, 12), 13.0)
    radii[:2] = np.linspace(6, 16, 12)
    radii[3, 7:] = 0
    cropped = crop([field(discs(paths, radii, size=200))], tmp_path / "out", diameter=26)
    names = [
        min(cropped.crops, key=lambda c: np.abs(c.centres[0] - p[0]).sum()).name for p in paths
    ]
    assert len(set(names)) == len(cropped.crops) == 5
    assert all(len(one.times) == 12 for one in cropped.crops)
    events = {row["sequence"]: row for row in rows(tmp_path / "out" / "events.csv")}
    assert names[2] not in events
    assert (events[names[0]]["event"], events[names[0]]["with"]) == ("merges", names[1])
    assert 10 <= float(events[names[0]]["time"]) <= 18  # They touch at 11 h.
    assert (events[names[3]]["event"], events[names[3]]["time"]) == ("is lost", "14")
    assert events[names[4]]["event"] == "leaves the field"
    assert 14 <= float(events[names[4]]["time"]) <= 16
    assert any(names[3] in note and "14 h" in note for note in cropped.notes)


def test_one_specimen_is_cut_from_its_well_and_text_and_keeps_its_labels(tmp_path):
    frames = discs(still([(125, 85)], 6), np.linspace(20, 26, 6), size=220)
    for index, frame in enumerate(frames):
        cv2.circle(frame, (110, 110), 95, 150, 3)
        cv2.putText(frame, f"{index * 8}.0 h", (5, 212), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
    labels = {"stages": list("aabbcc"), "grades": {"grade": "A"}}
    cropped = crop([field(frames, "embryo7", **labels)], tmp_path / "out")
    assert np.abs(cropped.crops[0].centres - (125, 85)).max() < 2
    assert cropped.frames(0).max() < 220
    (sequence,) = morphogen.load(cropped.folder)
    assert (sequence.name, list(sequence.stages)) == ("embryo7", list("aabbcc"))
    assert sequence.grades == {"grade": "A"}


def test_empty_fields_are_named_or_refused(tmp_path):
    empty = field(discs(still([(0, 0)], 5), 0), "blank")
    with pytest.raises(MorphogenError, match="--diameter"):
        crop([empty], tmp_path / "none", diameter=24)
    assert not (tmp_path / "none").exists()
    for frame in empty.frames:
        cv2.circle(frame, (80, 80), 12, 10, 2)  # A bubble.
    full = field(discs(still([(50, 50), (110, 100)], 5), np.linspace(8, 12, 5)))
    cropped = crop([full, empty], tmp_path / "out", diameter=24)
    assert len(cropped.crops) == 2
    assert "Fields without specimens (1): blank" in cropped.notes
    assert len(cropped.overviews) == 2


def test_a_grid_names_positions_and_keeps_the_empty_ones(tmp_path):
    row, column = np.mgrid[:4, :6].reshape(2, -1)
    points = (column * 30 + 1j * row * 31) * np.exp(0.05j) + 40 + 55j
    centres = np.column_stack([points.real, points.imag])
    grown = np.ones((24, 1))
    grown[[0, 8, 23]] = 0
    plate = field(discs(still(centres, 4), grown * np.linspace(6, 11, 4), size=230))
    cropped = crop([plate], tmp_path / "out", grid="4x6", diameter=22)
    assert [one.name for one in cropped.crops] == [f"{r}0{c}" for r in "ABCD" for c in "123456"]
    assert np.abs([one.centres[-1] for one in cropped.crops] - centres).max() < 1.5
    assert any("A01, B03, D06" in note for note in cropped.notes)
    with pytest.raises(MorphogenError, match="has 4 rows and 6 columns"):
        crop([plate], tmp_path / "turned", grid="6x4", diameter=22)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(["constant", "nearest", "reflect"]))
def test_drift_is_that_of_scipys_shifts(seed, border):
    rng = np.random.default_rng(seed)
    scene = 100 + 200 * ndimage.gaussian_filter(rng.normal(size=(150, 190)), 1.5)
    shifts = rng.uniform(-15, 15, (5, 2))
    images = [ndimage.shift(scene, shift[::-1], np.float32, mode=border) for shift in shifts]
    assert np.abs(measure_drift(images)[:, :2] - (shifts - shifts[-1])).max() < 0.15


@pytest.mark.parametrize("degrees", [0.4, -2.5])
def test_a_dish_that_is_put_back_askew(degrees):
    noise = np.random.default_rng(0).normal(size=(200, 200))
    scene = np.float32(100 + 200 * ndimage.gaussian_filter(noise, 1.5))
    motion = measure_drift([ndimage.rotate(scene, degrees, reshape=False), scene])[0]
    assert np.abs(motion - (0, 0, degrees)).max() < 0.1
    places = np.array([[10.0, 170.0]])
    assert np.allclose(
        carried_back(carried(places, motion, scene.shape), motion, scene.shape), places
    )


def test_growth_alone_is_no_drift():
    centres = (
        np.random.default_rng(0).uniform(-6, 6, (9, 2)) + np.argwhere(np.ones((3, 3))) * 55 + 45
    )
    y, x = np.mgrid[:200, :200]
    distances = np.hypot(x[..., None] - centres[:, 0], y[..., None] - centres[:, 1]).min(-1)
    images = [np.float32(np.clip(radius - distances, 0, 1)) for radius in range(4, 22, 3)]
    assert np.abs(measure_drift(images)).max() < 0.5


@pytest.mark.parametrize("place", [(20.0, 30.0), (20.3, 29.6), (20.5, 30.25)])
def test_chance_matches_beside_a_sharp_peak_do_not_move_it(place):
    y, x = np.mgrid[:64, :64]

    def bump(right):
        return np.exp(-np.square(np.hypot(x - place[0] - right, y - place[1]) / 2))

    correlation = np.float32(bump(0) + 0.7 * bump(9))
    assert np.abs(centred(correlation, highest(correlation).shift) - place).max() < 0.03


def test_specimens_that_a_jump_takes_out_of_view_and_into_it_are_not_one(tmp_path):
    paths = still([(142, 22), (95, -24), (80, 80), (30, 40), (25, 90)], 8)
    jumps = np.repeat([(0, 0), (40, 45)], 4, axis=0)
    scene = discs(paths + 50, np.linspace(13, 15, 8), size=210)
    frames = [f[50 - y : 210 - y, 50 - x : 210 - x] for f, (x, y) in zip(scene, jumps, strict=True)]
    cropped = crop([field(np.array(frames))], tmp_path / "out", diameter=30)
    for one in cropped.crops:
        assert np.ptp(one.centres - jumps, axis=0).max() < 1
    for centres in paths[:2] + jumps:
        assert np.abs(nearest(cropped, centres[-1]).centres - centres).max() < 2


def test_a_smudge_that_lay_beside_a_colony_does_not_make_it_move():
    paths = still([(80, 80)], 10)
    radii = np.array([0, 0, 0, 0, 0, 12, 13, 13, 13, 13])
    keys = Keys(np.arange(10), list(discs(paths, radii)), 1)
    spots = np.zeros(10, SPOT)
    spots["key"] = np.arange(10)
    spots["centre"] = np.where(radii[:, None], 80, 90)
    spots["radius"] = 13
    spots["reach"] = 13
    spots["quality"] = [0.75, 0.72, 0.85, 0.75, 0.75, 0.9, 0.9, 0.9, 0.9, 0.9]
    assert np.abs(follow(keys, Track(list(spots))).path - 80).max() < 0.5


def test_fields_are_told_from_single_specimens():
    fields = morphogen.load([simulate_field("seeds", frames=4).recording])
    assert "morphogen crop" in field_note(list(fields))
    assert field_note(morphogen.simulate(12)) is None


@pytest.mark.skipif("MORPHOGEN_TEST_DATA" not in os.environ, reason="needs the public sets")
def test_real_embryos(tmp_path):
    fields = Path(os.environ["MORPHOGEN_TEST_DATA"], "fields")
    cropped = crop(fields / "zebrafish", tmp_path / "out", size=32)
    assert len(cropped.crops) == 10
    for row in rows(fields / "zebrafish-specimens.csv"):
        centre = float(row["x"]), float(row["y"])
        assert (
            np.linalg.norm(nearest(cropped, centre).centres[-1] - centre) < float(row["width"]) / 8
        )
