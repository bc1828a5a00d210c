"""The blind test: its page in Chromium, its answers, and its statistics."""

import base64
import csv
import io
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import expit
from served import CHROMIUM, LAPTOP, chromium
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

import morphogen
from morphogen import MorphogenError, load
from morphogen.blinding.statistics import agreement, crossed_share

OTHER = {"real": "generated", "generated": "real"}


@pytest.fixture(scope="module")
def written(run, embryos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind") / "test"
    morphogen.blind(run, embryos, folder, count=4, frames=5, seed=1)
    return folder


@pytest.fixture
def study(written, tmp_path):
    return shutil.copytree(written, tmp_path / "test")


def key_of(folder):
    with (folder / "key.csv").open() as file:
        return list(csv.DictReader(file))


def answers_file(folder, rater, calls):
    name = json.loads((folder / "morphogen.json").read_text())["study"]
    lines = [f"{name},{rater},{clip},{call}\n" for clip, call in enumerate(calls, 1)]
    path = folder.parent / f"{rater}.csv"
    path.write_text("study,rater,clip,answer\n" + "".join(lines))
    return path


def test_the_page_is_the_same_whatever_the_key_but_for_its_pixels(written, run, embryos, tmp_path):
    morphogen.blind(run, embryos, tmp_path / "other", count=4, frames=5, seed=2)
    folders = (written, tmp_path / "other")
    keys = [[row["truth"] for row in key_of(folder)] for folder in folders]
    assert keys[0] != keys[1]
    assert sorted(keys[0]) == ["generated"] * 4 + ["real"] * 4
    pages = [(folder / "blind.html").read_text() for folder in folders]
    assert len({re.sub(r'base64,[^"]+|study-\w+', "", page) for page in pages}) == 1

    pictures = re.findall(r'base64,([^"]+)', pages[0])
    assert len(pictures) == 5  # One for each moment, so no clip has a file size of its own.
    last = np.array(Image.open(io.BytesIO(base64.b64decode(pictures[-1]))))
    dataset = load(embryos)
    real = [(i, row) for i, row in enumerate(key_of(written)) if row["truth"] == "real"]
    for index, row in real:
        top, left = 64 * np.array(divmod(index, 3))
        shown = last[top : top + 64, left : left + 64]
        assert (shown == dataset[row["sequence"]].frames[-1, ..., 0]).all()
    assert len({dataset[row["sequence"]].group for _, row in real}) == 4


@pytest.mark.skipif(not CHROMIUM, reason="No Chromium on the PATH.")
def test_a_rater_answers_offline_and_is_scored(study, run, embryos, tmp_path, cli):
    truths = [row["truth"] for row in key_of(study)]
    calls = [OTHER[truth] for truth in truths[:2]] + truths[2:]
    rater = '=Zoë "Z", <b>'
    with chromium() as browser:
        page = browser.new_page(viewport=LAPTOP, offline=True)
        faults = []
        for kind in ("dialog", "pageerror", "requestfailed"):
            page.on(kind, lambda event: faults.append(event))
        for part in (calls[:3], calls[3:]):  # With a reload between.
            page.goto((study / "blind.html").as_uri())
            page.fill("#rater", rater)
            page.keyboard.press("Enter")
            for call in part:
                page.keyboard.press(call[0])
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as(tmp_path / "zoe.csv")
        assert not faults
    files = [tmp_path / "zoe.csv", answers_file(study, "Ben", truths)]
    status, output, _ = cli("blind", run, "--real", embryos, "--out", study, "--answers", *files)
    assert status == 0
    assert "of 16 answers by 2 raters" in output
    results = json.loads((study / "results.json").read_text())
    assert results["raters"][rater]["mistaken"]["value"] == 0.25
    assert results["overall"]["mistaken"]["value"] == 0.125
    assert results["agreement"] == 0.75
    assert "<b>" not in (study / "results.html").read_text()
    assert (study / "results.svg").read_text().count("<svg") == 1


def test_answers_after_a_spreadsheet_and_with_gaps(study):
    path = answers_file(study, "Ann", ["real"] * 7 + [""])
    clean = morphogen.blind(out=study, answers=path)
    assert clean.overall.answers == 7
    assert clean.overall.generated_taken_for_real.value == 1
    assert clean.overall.real_taken_for_generated.value == 0
    assert clean.to_pandas("clips")["answers"].tolist() == [1] * 7 + [0]
    assert "Ann" in clean.to_pandas()["rater"].tolist()
    assert "image/svg" in clean._repr_html_()
    header, *lines = path.read_text().upper().replace(",", ";").splitlines()
    path.write_text("\r\n".join(["My answers", header, *lines[::-1], ";;;"]), encoding="utf-16")
    assert morphogen.blind(out=study, answers=[path]).overall == clean.overall


def test_answers_that_would_mislead_are_refused(study, run, embryos):
    path = answers_file(study, "Ann", ["real"] * 8)
    text = path.read_text()
    with pytest.raises(MorphogenError, match="Ann answers twice"):
        morphogen.blind(out=study, answers=[path, path])
    for old, new, why in (
        ("study-", "study-0", "another blind test"),
        (",8,", ",9,", "no clip '9'"),
        (",3,real", ",3,maybe", "line 4: 'maybe' is neither"),
        (",real", ",", "holds no answers"),
    ):
        path.write_text(text.replace(old, new))
        with pytest.raises(MorphogenError, match=why):
            morphogen.blind(out=study, answers=path)
    with pytest.raises(MorphogenError, match="not overwritten"):
        morphogen.blind(run, embryos, study)
    with pytest.raises(MorphogenError, match="No real sequence has 9 frames"):
        morphogen.blind(run, embryos, study.parent / "long", frames=9)


@given(st.integers(0, 2**31), st.integers(2, 6))
def test_statistics_match_statsmodels(seed, raters):
    calls = np.random.default_rng(seed).integers(2, size=(raters, 20))
    calls[0, :2] = 0, 1
    kappa = agreement(calls.astype(float))[1]
    assert kappa.value == pytest.approx(fleiss_kappa(aggregate_raters(calls.T)[0]))
    alone = crossed_share(calls[:1].astype(float))
    expected = proportion_confint(calls[0].sum(), 20, method="wilson")
    assert (alone.low, alone.high) == pytest.approx(expected)


@pytest.mark.parametrize(("of_raters", "of_clips"), [(0, 0), (1, 0), (0, 2), (1, 1)])
def test_intervals_hold_when_raters_and_clips_differ(of_raters, of_clips):
    rng = np.random.default_rng(0)
    truth = expit(rng.normal(-0.8, np.hypot(of_raters, of_clips), 100_000)).mean()
    covered = []
    for _ in range(200):
        chances = expit(rng.normal(-0.8, of_raters, (5, 1)) + rng.normal(0, of_clips, 40))
        covered.append(not crossed_share(1.0 * (rng.random((5, 40)) < chances)).excludes(truth))
    assert np.mean(covered) >= 0.9
