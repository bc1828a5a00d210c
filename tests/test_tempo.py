from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from colonies import HOURS, colony, dish

import morphogen
from morphogen import MorphogenError, tempo
from morphogen.ageing import reference
from morphogen.ageing.course import Track

ODD = "=<b>$x_1$ 冷"
COLD = {"conditions": {"treatment": "cold"}}


def compare(sequences, out=None, **options):
    return tempo(morphogen.load(sequences, 40), out, **{"by": "treatment", **options})


def staged(sequence, onset):
    return replace(sequence, stages=["2" if hour >= onset else "1" for hour in sequence.times])


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    sequences = [
        *(staged(one, 10) for one in dish("control", 8)),
        *(staged(one, 20) for one in dish("cold", tempo=0.5)),
        *(staged(one, 99) for one in dish(ODD, delay=6)),
        colony("dead", 0.5, dies=12, **COLD),
        colony("empty", 0, **COLD),
        colony("stopped", stops=10, conditions={"treatment": "control"}),
        colony("brief", 0.5, hours=[0, 2], **COLD),
    ]
    out = tmp_path_factory.mktemp("tempo") / "out"
    return compare(sequences, out), out


def test_tempo_and_delay_are_told_apart(experiment):
    result, _ = experiment
    cold = result.conditions["cold"]
    late = result.conditions[ODD]
    assert result.reference == "control"
    assert cold.tempo.value == pytest.approx(0.5, rel=0.07)
    assert cold.delay.value == pytest.approx(0, abs=1)
    assert late.tempo.value == pytest.approx(1, rel=0.07)
    assert late.delay.value == pytest.approx(6, abs=1)
    assert "cold develops slower than control" in result.answer
    assert "hours later" in result.answer


def test_abnormal_specimens_are_named_counted_and_left_out(experiment):
    _, out = experiment
    specimens = pd.read_csv(out / "specimens.csv", index_col="sequence")
    noted = specimens[specimens.note.notna()]
    fates = {"dead": "died", "empty": "never started", "stopped": "arrested", "brief": "not scored"}
    assert noted.fate.to_dict() == fates
    assert noted.tempo.isna().all()
    assert noted.left_at["dead"] == 12
    assert noted.left_at["stopped"] == pytest.approx(12, abs=2)
    conditions = pd.read_csv(out / "conditions.csv")
    assert list(conditions)[:5] == ["condition", "tempo", "low", "high", "groups"]
    cold = conditions.set_index("condition").loc["cold"]
    assert (cold.groups, cold.specimens, cold.died, cold.never_started) == (6, 9, 1, 1)


def test_every_frame_has_its_age(experiment):
    result, out = experiment
    ages = pd.read_csv(out / "ages.csv")
    assert ages.age.count() == sum(len(specimen.times) for specimen in result.specimens)
    cold = ages[ages.sequence.str.startswith("cold")]
    assert np.abs(cold.age - cold.hours / 2).mean() < 0.7
    assert ages[ages.sequence == "stopped"].age.iloc[-1] == pytest.approx(10, abs=1.5)


def test_a_stage_that_is_not_reached_is_censored(experiment):
    onsets = {onset.condition: onset for onset in experiment[0].onsets}
    assert onsets["cold"].later_by == 10
    assert onsets["cold"].p_value < 0.01
    assert (onsets[ODD].reached, onsets[ODD].censored) == (0, 6)
    assert np.isnan(onsets[ODD].onset.value)


def test_names_stay_text_in_the_page_figures_and_tables(experiment):
    _, out = experiment
    assert "<b>" not in (out / "report.html").read_text("utf-8")
    assert f"'{ODD}" in (out / "conditions.csv").read_text("utf-8-sig")
    for name in ("ages", "tempos", "equal-time", "equal-age", "onsets"):
        assert ODD in "".join(ElementTree.parse(out / f"figures/{name}.svg").getroot().itertext())
        assert (out / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")


def dimming(frames, share):
    return frames * (1 - share * np.array([0.3, 0.4, 0.5]))


def hazing(frames, share):
    return frames + 40 * share


def ticking(frames, share):
    """A bar in the corner that grows with the time, as a printed clock would tell it."""
    bar = np.arange(40)[:, None] < 20 * share
    return np.where(bar & (np.arange(40) < 5)[:, None, None], 255, frames)


@pytest.mark.parametrize("calendar", [dimming, hazing, ticking])
def test_the_time_is_not_read_from_the_background(calendar):
    share = HOURS.reshape(-1, 1, 1, 1) / 24
    sequences = [
        replace(one, frames=calendar(one.frames, share).clip(0, 255).astype(np.uint8))
        for one in dish("control") + dish("cold", tempo=0.5)
    ]
    assert compare(sequences).conditions["cold"].tempo.value == pytest.approx(0.5, rel=0.1)


def test_specimens_are_found_wherever_they_lie():
    places = 0.4 * np.exp(1j * np.arange(12))
    sequences = [
        colony(f"c{i}", 0.6 if i % 2 else 1, place=place, conditions={"treatment": "ab"[i % 2]})
        for i, place in enumerate(places)
    ]
    assert compare(sequences).conditions["b"].tempo.value == pytest.approx(0.6, rel=0.07)


def test_a_faster_condition_may_outgrow_the_reference():
    warm = compare(dish("control") + dish("warm", tempo=1.6)).conditions["warm"]
    assert warm.tempo.value == pytest.approx(1.6, rel=0.07)
    assert warm.groups == 6


def test_a_condition_in_which_all_die_has_no_tempo():
    result = compare(dish("control") + dish("poison", 4, dies=14))
    assert result.conditions["poison"].fates["died"] == 4
    assert "poison has no tempo" in result.answer


def test_without_a_column_each_specimen_is_compared_with_the_rest():
    empties = [colony(f"empty{index}", 0) for index in range(8)]
    result = compare([*dish("a"), colony("slow", 0.6), *empties], by=None)
    (slow,) = (one for one in result.specimens if one.sequence == "slow")
    assert slow.tempo == pytest.approx(0.6, rel=0.1)
    assert result.conditions["all"].fates["never started"] == 8
    assert "(slow)" in result.answer


def test_no_course_has_seen_the_group_that_it_scores():
    rng = np.random.default_rng(0)
    tracks = [Track(rng.normal(size=(13, 20)), HOURS) for _ in range(30)]
    groups = np.arange(30) // 2
    everyone = np.ones(30, bool)
    folds = reference.deal_folds(groups, everyone)

    def paths():
        courses = reference.held_out_courses(tracks, everyone, everyone, folds, np.eye(20))
        return [courses[fold].looks for fold in folds]

    before = paths()
    tracks[0] = Track(rng.normal(size=(13, 20)), HOURS)
    unchanged = np.array([(old == new).all() for old, new in zip(before, paths(), strict=True)])
    assert unchanged[groups == 0].all()
    assert unchanged.sum() <= 4


def test_specimens_that_do_not_develop_get_no_tempo(tmp_path):
    result = compare(dish("control", 4, tempo=0) + dish("cold", 4, tempo=0), tmp_path / "out")
    assert "no common course" in result.answer
    assert pd.read_csv(tmp_path / "out/conditions.csv").tempo.isna().all()


def test_conditions_that_coincide_with_plates_are_called_out():
    def cautions(control_plates, cold_plates):
        sequences = [
            colony(
                f"{name}{i}", conditions={"treatment": name, "plate": plate, "well": name + str(i)}
            )
            for name, plates in (("control", control_plates), ("cold", cold_plates))
            for i, plate in enumerate(plates)
        ]
        return compare(sequences).cautions

    (caution,) = cautions("11122", "33344")
    assert "cannot be told from one of plate" in caution
    assert cautions("11122", "11222") == []


@pytest.mark.parametrize("count", [1, 5])
def test_one_group_on_each_side_gives_no_interval_and_no_claim(count):
    result = compare(
        dish("control", count, group="p1") + dish("cold", count, tempo=0.5, group="p2")
    )
    cold = result.conditions["cold"]
    assert cold.tempo.value == pytest.approx(0.5, rel=0.15)
    assert np.isnan(cold.tempo.low)
    assert "too few groups" in result.answer
    assert any("too few groups" in caution for caution in result.cautions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "dose"}, "no column 'dose' to compare by. It has: treatment"),
        ({"reference": "hot"}, "No sequence has the treatment 'hot'. There is: cold, control"),
        ({"by": None, "reference": "cold"}, "--reference needs --by"),
        ({"by": "TREATMENT", "reference": "Cold"}, "needs a sequence of 3 frames"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(tmp_path, options, message):
    with pytest.raises(MorphogenError, match=message):
        compare(dish("control", 2) + dish("cold", 2, hours=[0, 2]), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_zebrafish_that_die_are_flagged_when_they_do(real_data):
    result = tempo(real_data / "zebrafish")
    left = {one.sequence: one.left_at for one in result.specimens if one.note}
    assert left == pytest.approx({"embryo8": 6.5, "embryo9": 12}, abs=2)


def test_the_command_compares_grades_and_a_stage_models_onsets(cli, embryos, tmp_path):
    morphogen.stage.train(embryos, tmp_path / "model", steps=2)
    out = tmp_path / "out"
    arguments = ["tempo", embryos, "--by", "Grade", "--reference", "a", "--out", out]
    status, printed, _ = cli(*arguments, "--model", tmp_path / "model")
    assert status == 0
    assert printed.endswith("report.html\n")
    conditions = pd.read_csv(out / "conditions.csv", index_col="condition")
    assert conditions.tempo["C"] < conditions.tempo["B"] < 1  # Poorer grades are simulated slower.
    assert set(pd.read_csv(out / "onsets.csv").condition) == {"A", "B", "C"}
    assert "model-labelled" in (out / "report.html").read_text("utf-8")
    status, _, error = cli(*arguments)
    assert status == 1
    assert "already exists" in error


def test_a_failed_lamp_kills_nobody():
    sequences = dish("control", 4) + dish("cold", 4, tempo=0.6)
    for one in sequences:
        one.frames[-1] = 0
    result = compare(sequences)
    assert not any(one.note for one in result.specimens)
    assert result.conditions["cold"].tempo.value == pytest.approx(0.6, rel=0.07)


def test_resting_between_cleavages_is_no_arrest():
    embryos = [one for one in morphogen.simulate(45, 30, 48) if one.grades["grade"] == "B"]
    embryos[0].frames[15:] = embryos[0].frames[15]
    result = tempo(embryos)
    assert [one.sequence for one in result.specimens if one.note] == [embryos[0].name]
