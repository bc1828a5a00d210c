import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CHANGELOG.md"]
QUICKER = {"train": ["--steps", 2], "evaluate": ["--count", 8, "--frames", 3]}


@pytest.fixture
def with_photos(embryos, tmp_path, monkeypatch):
    (tmp_path / "photos").symlink_to(embryos)
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.mark.usefixtures("with_photos")
def test_the_api_examples_run():
    exec("\n".join(blocks("docs/api.md", "python")), {})
    assert len(list(Path("new").glob("*.ome.tif"))) == 8


@pytest.mark.usefixtures("with_photos")
def test_the_tutorial_runs(cli):
    for command in blocks("docs/tutorial.md", "sh"):
        _, *arguments = shlex.split(command)
        assert cli(*arguments, *QUICKER.get(arguments[0], []))[0] == 0
    assert Path("report/report.html").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), target
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
