"""Names as instruments, cameras and people write them: read rightly, or refused with a pattern."""

import random
import re
from datetime import datetime, timedelta
from itertools import product

import numpy as np
import pytest
from files import greys, save, save_all, specimen
from PIL import Image

from morphogen import MorphogenError, ReadOptions, load

START = datetime(2021, 3, 30, 21, 30)
GUID = "{:08X}-3E85-4358-AE51-A465AF87386F"


def fields(s, t, c=0, z=0):
    """What a template may use. `at` moves by 90 minutes and passes midnight, `on` by a day."""
    return {
        **{"s": s + 1, "t": t + 1, "c": c + 1, "z": z + 1, "s0": s, "t0": t, "c0": c, "z0": z},
        "at": START + timedelta(minutes=90 * t),
        "late": START + timedelta(minutes=90 * t, seconds=20 * s + 3 * c),
        "on": START + timedelta(days=t),
        "begun": START + timedelta(days=7 * s),
        "unix": 1_617_139_800 + 5400 * t,
        "row": "BCD"[s],
        "word": ("ctrl", "mutA", "rescue")[s],
        "light": ("Brightfield", "GFP")[c],
        "dye": ("BF", "H2B")[c],
        "age": ("6hpf", "30hpf", "2dpf", "3dpf")[t],
        "hours": 12 * t,
        "dhm": "{:02}d{:02}h00m".format(*divmod(12 * t, 24)),
        "day": t // 2 + 1,
        "shot": t % 2 + 1,
        "clock": ("0900", "1500")[t % 2],
        "running": 4 * s + t + 1,
        "turns": 3 * t + s + 1,
        "rollover": (9998 + t) % 9999 + 1,
        "ripeness": ("green", "green", "soft", "soft")[t],
        "focus": (-15, 0, 15)[z],
        "guid": GUID.format(hash((s, t, c)) % 16**8),
        "ms": 3_272_567_932 + 5_400_000 * t + 900 * s,
        "warm": 280 + (s + t * t) % 2,
    }


def write(folder, template, lifelike, channels=1, planes=1):
    """Three specimens in four frames. The centre of each tells which frame it is."""
    for s, t, c, z in product(range(3), range(4), range(channels), range(planes)):
        save(folder / template.format(**fields(s, t, c, z)), specimen(s, t, c, z, lifelike))


def assert_right(dataset, channels=1, plane=0):
    found = sorted(sequence.frames[:, 16, 16].tolist() for sequence in dataset)
    right = [
        [[specimen(s, t, c, plane, False)[16, 16] for c in range(channels)] for t in range(4)]
        for s in range(3)
    ]
    assert len(found) == 3
    assert np.abs(np.subtract(found, right)).max() <= 1


def patterns_in(refusal):
    return re.findall(r"--pattern '(.*?)'(?: |$)", str(refusal))


def is_right(dataset, channels, plane):
    try:
        assert_right(dataset, channels, plane)
    except (AssertionError, ValueError):
        return False
    return True


def assert_right_or_refused(folder, channels=1, plane=0):
    """Returns whether it was read. A refusal must hold a pattern that reads it rightly."""
    try:
        dataset = load(folder, 32)
    except MorphogenError as error:
        refusal = error
    else:
        assert_right(dataset, channels, plane)
        return True
    readings = [load(folder, 32, ReadOptions(pattern=one)) for one in patterns_in(refusal)]
    assert any(is_right(reading, channels, plane) for reading in readings), refusal
    return False


NINETY = [0, 1.5, 3, 4.5]
DAILY = [0, 24, 48, 72]
TWELVE = [0, 12, 24, 36]
CLEAR = {
    # Dates and times of day.
    "plant{s}/{at:%Y%m%d_%H%M%S}_top.png": NINETY,
    "plant{s}/{at:%Y-%m-%dT%H-%M-%S}.png": NINETY,
    "{word}_{late:%Y%m%d%H%M%S}.png": NINETY,
    "{late:%Y-%m-%d_%H.%M.%S}_{word}.png": NINETY,
    "{word}/Screenshot {at:%Y-%m-%d at %I.%M.%S %p}.png": NINETY,
    "{word}/{at:%d.%m.%Y %H-%M}.png": NINETY,
    "{word}/{at:%m-%d-%Y_%H%M}.png": NINETY,
    "{word}/{at:%y%m%d_%H%M}.png": NINETY,
    "{word}/{at:%y-%m-%d_%H-%M-%S}.png": NINETY,
    "{word}/{at:%d%b%Y_%Hh%M}.png": NINETY,
    "{word}/{at:%H-%M-%S}.png": NINETY,
    "{word}/{at:%H%M}.png": NINETY,
    "{word}/{at:%Y/%m/%d/%H%M}.png": NINETY,
    "{at:%Y-%m-%d}/{word}_{at:%H%M%S}.png": NINETY,
    "{at:%Y-%m-%d}/{word}_{at:%Y%m%d_%H%M%S}.png": NINETY,
    "{at:%Y%m%d-%H%M}/{word}.png": NINETY,
    "ScanData/{at:%y%m/%d/%H%M}/12/B{s}-1-Ph.png": NINETY,
    "VID12_A{s}_1_{at:%Yy%mm%dd_%Hh%Mm}.png": NINETY,
    "tray1_{s}_{at:%Y_%m_%d_%H_%M}.png": NINETY,
    "{word}/tl_0001_{t0:04}_{at:%Y%m%d_%H%M%S}.png": NINETY,
    "{word}/image{unix}.png": NINETY,
    "{word}-{unix}000.png": NINETY,
    "-{row}003--PO01--LO{t:03}--CO6--SL001--TM{warm}--T{ms}--WE{s:05}.png": NINETY,
    "fruit{s}/{on:%d-%m-%Y}.png": DAILY,
    "fruit{s}/{on:%d%m%Y}.png": DAILY,
    "fruit{s}/{on:%d%m%y}.png": DAILY,
    "fruit{s}/{on:%B %d, %Y}.png": DAILY,
    "{on:%b%d}/fruit{s}.png": DAILY,
    "{on:%Y%m%d}_{word}.png": DAILY,
    # Ages.
    "fish{s}/{age}.png": [6, 30, 48, 72],
    "{age}/fish_{s}.png": [6, 30, 48, 72],
    "VID12_{row}1_1_{dhm}.png": TWELVE,
    "VID12_D{s}_1_{dhm}.png": TWELVE,
    "{word}_t{hours}h.png": TWELVE,
    "T{s}0_{hours} h.png": TWELVE,
    "{begun:%Y%m%d}/{hours}h.png": TWELVE,
    "Day {t0}/{word}.png": DAILY,
    "{word}_day{t0}_{ripeness}.png": DAILY,
    "{word}/day{day}_{clock}.png": [33, 39, 57, 63],
    "{word}/d{day}_{clock}.png": [33, 39, 57, 63],
    "day{day}/{word}_{clock}.png": [33, 39, 57, 63],
    # Counters.
    "{word}/day{day}_shot{shot}.png": None,
    "{word}/IMG_{rollover:04}.png": None,
    "{word}/{t:03}_{ripeness}.png": None,
    "{word}/embryo_{t:03}.png": None,
    "{word}_{running}.png": None,
    "{word}_IMG_{turns:04}.png": None,
    "{s:03}/{t}.png": None,
    "run{s}/{t}.png": None,
    "scan{t}/plant{s}.png": None,
    "D{s}/{t:03}.png": None,
    "{begun:%Y-%m-%d}_{word}/{t:03}.png": None,
    "{begun:%y%m%d}_{word}_{t:03}.png": None,
    "TimePoint_{t}/plate_B{s:02}.png": None,
    "growtht{t:02}xy{s}.png": None,
    "t{t}_well{s}.png": None,
    "run_s{s:02}t{t:03}c1.png": None,
    "Images/r01c{s:02}f01p01-ch1sk{t}fk1fl1.png": None,
    "plate_{row}02_T{t:04}F001L01A01Z01C01.png": None,
    "{row}2--W{s:05}--P00001--Z00000--T{t0:05}--GFP.png": None,
    "{row} - 02(fld 1 wv DAPI - time {t}).png": None,
    "{row}1_01_1_1_Bright Field_{t:03}.png": None,
    "scan_R_p{t0:02}_0_{row}01f00d0.png": None,
    "Mark_and_Find 001_Position{s:03}_t{t0:02}_ch00.png": None,
    "Pos{s0}/img_{t0:09}_Default_000.png": None,
    "w{s}_t{t:03}.png": None,
    "{word}/DCIM/10{day}CANON/IMG_{shot:04}.png": None,
}
TWO_CHANNELS = [
    "run_w{c}{light}_s{s}_t{t}.png",
    "run_s{s}_w{c}{light} t{t}.png",
    "TimePoint_{t}/plate_C07_s{s}_w{c}{guid}.png",
    "Pos{s0}/img_channel{c0:03}_position{s0:03}_time{t0:09}_z000.png",
    "Pos{s0}/img_{t0:09}_{dye}_000.png",
    "run_s{s:02}t{t:03}c{c}_ORG.png",
    "{word}_t{t}_c{c}.png",
    "{light}/well{s}_{t:03}.png",
    "{word}/{dye}/{t}.png",
    "well{s}_{light}_{late:%Y%m%d_%H%M%S}.png",
    "{row}1_0{c}_1_1_{light}_{t:03}.png",
    "r02c{s:02}f01p01-ch{c}sk{t}fk1fl1.png",
    "plate_{row}02_T{t:04}F001L01A0{c}Z01C0{c}.png",
    "scan_R_p{t0:02}_0_{row}01f00d{c0}.png",
    "-{row}003--PO01--LO{t:03}--CO{c}--SL001--PW0{c}00--T{ms}--WE{s:05}.png",
]
THREE_PLANES = [
    "well{s}/F{focus}/slide_WELL{s}_RUN{t}.png",
    "TimePoint_{t}/ZStep_{z}/plate_B0{s}.png",
    "{word}_t{t:03}_z{z0:03}.png",
    "r02c{s:02}f01p{z:02}-ch1sk{t}fk1fl1.png",
]
# Only the pictures can tell these apart.
GUESSES = [
    "{s}_{t}.png",
    "{t}_{s}.png",
    "{t}/B0{s}.png",
    "{t}/{word}.png",
    "day{t}_{s}.png",
    "a_t{t}_{s}.png",
    "{on:%Y-%m-%d}/{s}.png",
    "{begun:%Y-%m-%d}/{t:03}.png",
    "{begun:%Y-%m-%d}/t{t:03}.png",
    "{word}/day{day}_{shot}.png",
    "{word}/day{day}/t{shot}.png",
    "T{s}0_d{t:02}.png",
    "C{s}_t{t}.png",
    "plate_w{s}_t{t}.png",
    "{s:02}-{s:02}-{t:02}.png",
]


@pytest.mark.parametrize("template", CLEAR)
def test_clear_names_need_no_look_at_the_pictures(tmp_path, template):
    write(tmp_path, template, lifelike=False)
    dataset = load(tmp_path, 32)
    assert_right(dataset)
    assert dataset.timed == (CLEAR[template] is not None)
    if dataset.timed:
        assert dataset[0].times == pytest.approx(CLEAR[template], abs=1e-3)


@pytest.mark.parametrize("template", TWO_CHANNELS)
def test_files_of_one_moment_are_joined(tmp_path, template):
    write(tmp_path, template, lifelike=False, channels=2)
    dataset = load(tmp_path, 32)
    assert_right(dataset, channels=2)
    assert dataset.pixels.fluorescence
    second = load(tmp_path, 32, ReadOptions(channel=[1]))
    assert np.array_equal(second.store[..., 0], dataset.store[..., 1])


@pytest.mark.parametrize("template", THREE_PLANES)
def test_the_middle_plane_is_read_and_the_others_are_named(tmp_path, template):
    write(tmp_path, template, lifelike=False, planes=3)
    dataset = load(tmp_path, 32)
    assert_right(dataset, plane=1)
    assert "Other focal planes, left out; --plane chooses (24)" in dataset.notes[0]
    assert_right(load(tmp_path, 32, ReadOptions(plane="max")), plane=2)
    assert_right(load(tmp_path, 32, ReadOptions(plane=-15 if "focus" in template else 0)))


@pytest.mark.parametrize("template", GUESSES)
def test_lifelike_pictures_settle_a_guess(tmp_path, template):
    write(tmp_path, template, lifelike=True)
    assert_right(load(tmp_path, 32))


@pytest.mark.parametrize("template", GUESSES)
def test_a_guess_that_stays_open_is_refused_with_a_pattern_that_works(tmp_path, template):
    write(tmp_path, template, lifelike=False)
    assert_right_or_refused(tmp_path)


def test_a_date_that_reads_both_ways_is_refused_with_a_pattern_for_each(tmp_path):
    save_all(tmp_path, {f"a/0{day}-04-2021.png": day for day in (1, 2, 3)})
    with pytest.raises(MorphogenError, match="is the day") as refusal:
        load(tmp_path)
    readings = [load(tmp_path, read=ReadOptions(pattern=p)) for p in patterns_in(refusal.value)]
    assert [one[0].times.tolist() for one in readings] == [[0, 24, 48], [0, 744, 1416]]


TIMES = ["t{t:03}", "T{t0}", "frame{t}", "{t:04}", "{t}", "{age}", "{dhm}", "day{t}", "img{t}"]
TIMES += ["{at:%Y%m%d_%H%M}", "{on:%d-%m-%Y}", "{late:%Y-%m-%d_%H-%M-%S}", "{unix}", "d{t:02}"]
SPECIMENS = ["well{s}", "{row}02", "{word}", "xy{s:02}", "s{s}", "{s}", "embryo_{s}", "P{s}"]
CHANNELS = ["", "", "{light}", "ch{c0:02}", "c{c}", "w{c}{light}"]
CONSTANTS = ["", "exp3", "10x", "2020-01-15", "Müller lab", "v2", "z0"]


@pytest.mark.parametrize("seed", range(60))
def test_shuffled_fields_are_read_rightly_or_refused(tmp_path, seed):
    rng = random.Random(seed)
    parts = [rng.choice(choices) for choices in (TIMES, SPECIMENS, CHANNELS, CONSTANTS)]
    channels = 2 if parts[2] else 1
    rng.shuffle(parts)
    first, *rest = filter(None, parts)
    template = first + "".join(rng.choice("___- /") + part for part in rest) + ".png"
    write(tmp_path, template, lifelike=True, channels=channels)
    print(template)
    assert_right_or_refused(tmp_path, channels)


@pytest.mark.parametrize(
    "derived",
    [
        "well{s}/t{t:03}_cp_masks.png",
        "well{s}/t{t:03}_thumb.png",
        "well{s}/thumbnails/t{t:03}.png",
        "well{s}_GT/TRA/man_track{t:03}.png",
        "labels/well{s}/t{t:03}.png",
        "well{s}/t{t:03}_Overlay.png",
    ],
)
def test_masks_and_thumbnails_are_left_out_and_named(tmp_path, derived):
    write(tmp_path, "well{s}/t{t:03}.png", lifelike=False)
    write(tmp_path, derived, lifelike=False)
    dataset = load(tmp_path, 32)
    assert_right(dataset)
    assert derived.format(**fields(0, 0)) in dataset.notes[0]


def test_strains_named_after_their_colour_are_specimens(tmp_path):
    save_all(tmp_path, {f"{s}/t{t}.png": t for s in ("GFP/colony1", "RFP/colony2") for t in (1, 2)})
    assert greys(load(tmp_path)) == {"GFP/colony1": [1, 2], "RFP/colony2": [1, 2]}


def test_a_channel_that_was_seldom_taken_does_not_cost_frames(tmp_path):
    save_all(tmp_path, {f"a/BF_t{t}.png": t for t in range(6)} | {"a/GFP_t3.png": 9})
    dataset = load(tmp_path)
    assert greys(dataset) == {"a": list(range(6))}
    assert "a/GFP_t3.png" in dataset.notes[0]


def photo(path, value, minutes):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[36867] = f"{START + timedelta(minutes=minutes):%Y:%m:%d %H:%M:%S}"
    save(path, value, exif=exif)


def test_exif_outranks_names_and_interval_outranks_exif(tmp_path):
    for value, number, minutes in ((10, 7, 0), (20, 8, 30), (30, 1, 60), (40, 2, 600)):
        photo(tmp_path / f"plant/IMG_{number:04}.JPG", value, minutes)
    dataset = load(tmp_path, 32)
    assert (greys(dataset), dataset[0].times.tolist()) == (
        {"plant": [10, 20, 30, 40]},
        [0, 0.5, 1, 10],
    )
    assert "plant (1 to 10 h)" in dataset.notes[-1]
    spaced = load(tmp_path, 32, ReadOptions(interval=2))
    assert spaced[0].times.tolist() == [0, 2, 4, 6]
    assert "--interval replaces" in " ".join(spaced.notes)


@pytest.mark.parametrize(
    ("template", "pattern", "hours"),
    [
        ("{word}x{dhm}.png", r"(?P<sequence>.+)x(?P<time>.+)", TWELVE),
        ("{word}x{age}.png", r"(?P<sequence>.+)x(?P<time>.+)", [6, 30, 48, 72]),
        ("{word}x{unix}.png", r"(?P<sequence>.+)x(?P<time>.+)", NINETY),
        ("{word}/{on:%d-%m-%Y}.png", r"(?P<time>.+)", DAILY),
        ("day{day}/{word}x{clock}.png", r"(?P<time>.+)/(?P<sequence>.+)x(?P<time2>.+)", None),
    ],
)
def test_a_pattern_reads_every_time_that_names_do(tmp_path, template, pattern, hours):
    write(tmp_path, template, lifelike=False)
    dataset = load(tmp_path, 32, ReadOptions(pattern=pattern))
    assert_right(dataset)
    assert dataset[0].times.tolist() == (hours or [33, 39, 57, 63])


def test_a_pattern_names_channels_and_planes(tmp_path):
    write(tmp_path, "{s}{t}{c}{z}.png", lifelike=False, channels=2, planes=3)
    pattern = r"(?P<sequence>.)(?P<time>.)(?P<channel>.)(?P<plane>.)"
    assert_right(load(tmp_path, 32, ReadOptions(pattern=pattern, plane=2)), channels=2, plane=2)
