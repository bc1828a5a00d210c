"""The labelling page: its speed on a large experiment, and how often its proposals are right.

python benchmarks/label_page.py speed
python benchmarks/label_page.py simulated avocado
"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import parser, show
from served import LAPTOP, chromium, correct, proposed, served, true_onsets, write_stacks

import morphogen
from morphogen.app.book import Book
from morphogen.app.session import Session
from morphogen.app.table_file import TableFile
from morphogen.data.simulator import STAGES
from morphogen.staging.features import FeatureCache

DISTINCT = 2  # Embryos. The others are links to these, whose features are copied in the cache.
STEPS = 200
# From a key to the first screen refresh after its frame is drawn, at a held key's rate.
STEP = """async (key) => {
  const picture = document.getElementById("picture");
  const watched = { attributeFilter: ["data-frame"] };
  const drawn = new Promise((done) => new MutationObserver(done).observe(picture, watched));
  const began = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await drawn;
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""


def large_experiment(options):
    """500 simulated sequences of 500 frames, with their frames and features in the cache."""
    folder = options.out / "label-500x500"
    if not folder.exists():
        write_stacks(folder, morphogen.simulate(DISTINCT, 500, 128))
        originals = sorted(folder.iterdir())
        for number in range(DISTINCT, 500):
            (folder / f"simulated{number + 1:03d}.tif").hardlink_to(originals[number % DISTINCT])
    (folder / "onsets.csv").unlink(missing_ok=True)
    cache = FeatureCache(morphogen.load(folder, 96), hold=False)
    for index in range(len(cache)):
        if not cache.has(index):
            cache[index % DISTINCT]
            if index >= DISTINCT:
                shutil.copyfile(cache._path(index % DISTINCT), cache._path(index))
    return folder


def steps(page, count):
    return [page.evaluate(STEP, "ArrowRight") for _ in range(count)]


def speed(options):
    folder = large_experiment(options)
    truths = [true_onsets(embryo) for embryo in morphogen.simulate(DISTINCT, 500, 8)]
    with chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        began = time.perf_counter()
        with served(folder, "--stages", ",".join(STAGES[1:])) as (_, url):
            printed = time.perf_counter()
            page.goto(url)
            page.wait_for_selector("#picture[data-frame]")
            show("Seconds from the command to its address", printed - began)
            show("Seconds from the command to a usable page", time.perf_counter() - began, high=3)
            early = steps(page, STEPS)
            show(
                "Step while the model loads, 95th percentile, ms", np.quantile(early, 0.95), high=50
            )
            page.wait_for_selector("#activity:empty", state="attached", timeout=120_000)
            show("Seconds from the command to a ready model", time.perf_counter() - began)
            waits = []
            for turn in range(6):
                index = int(page.url.split("#")[1])
                for stage, frame in enumerate(truths[index % DISTINCT]):
                    mark_with_mouse(page, stage, frame)
                page.wait_for_selector("#saved.saved")
                pressed = time.perf_counter()
                page.keyboard.press("Enter")
                page.wait_for_url(lambda url, index=index: not url.endswith(f"#{index}"))
                page.wait_for_selector("#activity:empty", state="attached")
                page.wait_for_selector(".flag.proposed span")
                waits.append(time.perf_counter() - pressed)
                print(f"  proposal {turn + 1}: {waits[-1]:.2f} s")
            show("Seconds to a proposal that has learnt from the last, worst", max(waits), high=3)
            late = steps(page, STEPS)
            show("Step, median, ms", np.median(late), high=50)
            show("Step, 95th percentile, ms", np.quantile(late, 0.95), high=50)
        nantes = options.data / "nantes"
        with served(nantes, "--out", options.out / "label-nantes.csv") as (_, url):
            page.goto(url)
            page.wait_for_selector("#picture[data-frame]")
            large = steps(page, STEPS)
            show("Step on 500 px JPEG, 95th percentile, ms", np.quantile(large, 0.95), high=50)


def mark_with_mouse(page, stage, frame):
    box = page.locator("#filmstrip").bounding_box()
    page.mouse.click(box["x"] + (frame + 0.5) / 500 * box["width"], box["y"] + 40)
    page.keyboard.press(str(stage + 1))


def scripted_user(dataset, stages, first, taught, tolerance, followed=10):
    """Label `taught` groups as the page offers them, and then score the proposals.

    Returns the share of onsets within `tolerance`: of all sequences of the groups that are left,
    and of the next `followed` that the page offers, learning on. The stage that recordings start
    in is not counted. Proposing that a stage is absent is right only if it is.
    """
    truths = [true_onsets(sequence, stages) for sequence in dataset]
    blank = [replace(sequence, stages=(), grades={}) for sequence in dataset]
    unlabelled = replace(dataset, sequences=blank, stage_names=())

    def hits(index, frames):
        times = dataset[index].times
        return [
            truth is frame if None in (truth, frame) else tolerance(times, truth, frame)
            for truth, frame in zip(truths[index], frames, strict=True)
            if truth is not None or frame is not None
        ]

    with tempfile.TemporaryDirectory() as folder:
        session = Session("", Book(unlabelled, TableFile(Path(folder) / "onsets.csv"), stages, []))
        session.proposer.start()
        index = first
        seen = set()
        while len(seen) < taught:
            correct(session, index, truths[index])
            seen.add(dataset.groups[index])
            index = session.open(None).sequence.index
        proposed(session, index)
        guesses = session.proposer.guesses
        unseen = [i for i, group in enumerate(dataset.groups) if group not in seen]
        of_all = [hit for i in unseen for hit in hits(i, guesses[i].frames)]
        offered = []
        for _ in range(followed):
            offered += hits(index, proposed(session, index))
            correct(session, index, truths[index])
            index = session.open(None).sequence.index
        session.proposer.stop()
    print(f"  from sequence {first}: {np.mean(of_all):.3f}, {np.mean(offered):.3f}", flush=True)
    return np.mean(of_all), np.mean(offered)


def report(name, shares, target):
    of_all, offered = np.transpose(shares)
    show(f"{name}: onsets of all the rest", of_all.mean(), low=target)
    show(f"{name}: onsets of those offered next", offered.mean(), low=target)


def simulated(options):
    embryos = [replace(one, group="") for one in morphogen.simulate(20, 100, 96, seed=5)]
    dataset = morphogen.load(write_once(options.out / "label-simulated", embryos), 96)
    labelled = [replace(s, stages=e.stages) for s, e in zip(dataset, embryos, strict=True)]

    def within(times, truth, frame):
        return abs(truth - frame) <= 2

    dataset = replace(dataset, sequences=labelled)
    shares = [scripted_user(dataset, STAGES[1:], first, 3, within) for first in range(3)]
    report("Simulated embryos after 3, within 2 frames", shares, 0.8)


def write_once(folder, embryos):
    if not folder.exists():
        write_stacks(folder, embryos)
    return folder


def avocado(options):
    dataset = morphogen.load(options.data / "avocado", 96)

    def within(times, truth, frame):
        return abs(times[truth] - times[frame]) <= 24

    firsts = range(0, len(dataset), len(dataset) // 3 + 1)
    shares = [scripted_user(dataset, dataset.stage_names[1:], i, 10, within) for i in firsts]
    report("Avocado after 10 fruits, within a day", shares, 0.75)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=["speed", "simulated", "avocado"])
    options = arguments.parse_args()
    for part in options.parts:
        {"speed": speed, "simulated": simulated, "avocado": avocado}[part](options)
