"""The labelling page in Chromium, against a server in a process of its own."""

import csv
import re

import pytest
from playwright.sync_api import expect
from served import CHROMIUM, LAPTOP, chromium, served, true_onsets, write_stacks

from morphogen import load, simulate

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="No Chromium on the PATH."),
    pytest.mark.xdist_group("label page"),
]
expect.set_options(timeout=180_000)

FRAMES = 27  # Five hours apart.
STAGES = ["2-cell", "4-cell", "8-cell"]
HOSTILE = "<img src=x onerror=alert(1)>"
EMBRYOS = simulate(5, FRAMES, 64)
TRUTH = {embryo.name: true_onsets(embryo, STAGES) for embryo in EMBRYOS}


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def data(tmp_path):
    write_stacks(tmp_path / "embryos", EMBRYOS)
    return tmp_path / "embryos"


@pytest.fixture
def visit(browser):
    """Opens a tab. No tab may raise an error or a dialog, or ask another machine for anything."""
    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(180_000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", faults.append)
    context.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))

    def open_tab(url):
        page = context.new_page()
        page.goto(url)
        page.wait_for_selector("#picture[data-frame]")
        return page

    yield open_tab
    context.close()
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saved")).not_to_have_class("busy")


def mark(page, stage, frame):
    press(page, "Home", *["ArrowRight"] * frame, str(stage + 1))


def rows(table):
    with table.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def onsets(table, name):
    """Each stage's frame and origin."""
    return {
        row["stage"]: (round(float(row["onset"]) / 5) if row["onset"] else None, row["origin"])
        for row in rows(table)
        if row["sequence"] == name and row["stage"]
    }


def drag(page, stage, frames):
    flag = page.locator(f".flag[data-stage='{stage}'] span").bounding_box()
    cell = page.locator("#track").bounding_box()["width"] / FRAMES
    page.mouse.move(flag["x"] + 8, flag["y"] + 8)
    page.mouse.down()
    page.mouse.move(flag["x"] + 8 + frames * cell, flag["y"] + 8, steps=3)
    page.mouse.up()
    press(page)


def test_label_correct_undo_and_train(data, visit):
    table = data / "onsets.csv"
    with served(data, "--stages", ",".join(STAGES), "--grades", "A,B") as (process, url):
        page = visit(url)
        press(page, "Enter")  # With nothing marked, that must not save three absent stages.
        assert not table.exists()
        first = page.inner_text("#name")
        for stage, frame in enumerate(TRUTH[first]):
            mark(page, stage, frame)
        press(page, "b", "Enter")
        assert list(onsets(table, first).values()) == [(f, "placed") for f in TRUTH[first]]
        assert {row["grade"] for row in rows(table)} == {"B"}

        expect(page.locator(".flag.proposed")).to_have_count(3)
        expect(page.locator("#model")).to_have_attribute("aria-busy", "false")
        expect(page.locator("#queue .open .note")).to_have_text([re.compile("±")] * 4)
        second = page.inner_text("#name")
        assert {row["sequence"] for row in rows(table)} == {first}
        doubts = [
            float(t.strip("± ")) for t in page.locator("#queue .open .note").all_inner_texts()
        ]
        assert doubts == sorted(doubts, reverse=True)

        two, four, eight = (
            round(float(text.removesuffix(" h")) / 5)
            for text in page.locator("#onsets .proposed .when").all_inner_texts()
        )
        drag(page, 2, 2)
        corrected = {"8-cell": (eight + 2, "placed")}
        pending = {"2-cell": (None, "pending"), "4-cell": (None, "pending")}
        assert onsets(table, second) == pending | corrected
        press(page, "Enter")
        accepted = {"2-cell": (two, "accepted"), "4-cell": (four, "accepted")}
        assert onsets(table, second) == accepted | corrected
        expect(page.locator("#score")).to_have_text("0 of 1 needed no correction")

        press(page, "z", "Control+z")
        expect(page.locator("#name")).to_have_text(second)
        assert onsets(table, second) == {}
        press(page, "y")
        assert onsets(table, second) == pending | corrected
        press(page, "z")
        expect(page.locator("#model")).to_have_attribute("aria-busy", "false")
        press(page, "Enter")
        expect(page.locator("#score")).to_have_text("1 of 1 needed no correction")
        excluded = page.inner_text("#name")
        press(page, "x")

        saved = table.read_bytes()
        press(page, "t")
        expect(page.locator("#training-title")).to_have_text("The onset table is ready")
        with page.expect_download() as download:
            page.click("#download")
        offered = download.value.path()
        assert table.read_bytes() == saved
        assert onsets(offered, first) == onsets(table, first)
        for name in TRUTH.keys() - {first, second, excluded}:
            origins = [origin for _, origin in onsets(offered, name).values()]
            assert origins in (
                ["predicted"] * 3,
                ["pending"] * 3,
            )  # The latter if it is unfamiliar.
        assert process.poll() is None

    dataset = load(data)  # The model's folder lies in it now, and changes nothing.
    assert {sequence.name for sequence in dataset} == TRUTH.keys() - {excluded}
    assert [sequence.name for sequence in dataset if any(sequence.stages)] == [first, second]
    assert true_onsets(dataset[first], STAGES) == TRUTH[first]
    assert dataset[first].grades == {"grade": "B"}


def test_a_reload_a_second_tab_and_a_kill_lose_nothing(data, visit):
    table = data / "onsets.csv"
    name = EMBRYOS[0].name
    with served(data) as (process, url):
        page = visit(url)
        page.fill("#stage-names", "t2, t2")
        press(page, "Enter")
        expect(page.locator("#names-error")).to_have_text("t2 is named twice.")
        page.fill("#stage-names", f"t2, {HOSTILE}, t4")
        page.fill("#grade-names", "good, poor")
        press(page, "Enter")
        expect(page.locator("#onsets .name")).to_have_text(["t2", HOSTILE, "t4"])

        other = visit(url)
        mark(page, 0, 4)
        mark(other, 1, 9)
        mark(other, 2, 2)
        expect(other.locator("#toast")).to_contain_text("t4 cannot begin before t2")
        expected = {"t2": (4, "placed"), HOSTILE: (9, "placed"), "t4": (None, "pending")}
        assert onsets(table, name) == expected
        expect(page.locator(".flag.placed")).to_have_count(2)

        press(page, "j")
        expect(page.locator("#name")).not_to_have_text(name)
        shown = page.inner_text("#name")
        page.reload()
        expect(page.locator("#name")).to_have_text(shown)
        press(page, "a")
        process.kill()
        expect(page.locator("#lost-dialog")).to_be_visible()

    with served(data) as (process, url):
        page = visit(url)
        expect(page.locator("#name")).to_have_text(name)  # What was begun comes first.
        expect(page.locator("#onsets .placed .when")).to_have_text(["20 h", "45 h"])
        expect(page.locator("#grades button")).to_have_text(["good A", "poor B"])
        assert onsets(table, name) == expected
        assert [row["grade"] for row in rows(table) if row["sequence"] == shown] == ["good"]
    # After its last mark, the unfinished sequence's stages are not known.
    assert load(data)[name].stages[8:12] == ["t2", HOSTILE, "", ""]


def test_playing_zoom_contrast_and_keys(data, visit):
    with served(data, "--stages", "t2") as (_, url):
        page = visit(url)
        picture = page.locator("#picture")
        press(page, ".")
        expect(picture).to_have_attribute("data-frame", str(TRUTH[EMBRYOS[0].name][0]))
        press(page, "End", "ArrowLeft", "ArrowLeft", " ")
        expect(picture).to_have_attribute("data-frame", str(FRAMES - 1))
        expect(page.locator("#play")).to_have_text("Play")

        plain = picture.screenshot()
        press(page, "+")
        assert picture.screenshot() != plain
        press(page, "r")
        assert picture.screenshot() == plain
        with page.expect_response(re.compile(r"/frames/26\?black=0\.0833&white=0\.9167")):
            press(page, "p")
        press(page, "?")
        expect(page.locator("#keys-dialog")).to_contain_text("Undo or redo")
