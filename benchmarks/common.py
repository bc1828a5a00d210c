"""What the benchmarks share."""

import argparse
import functools
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import morphogen

SHARED = Path(__file__).parents[2] / "shared"
SYMMETRY = {
    "avocado": "none",
    "yeast": "all",
    "zebrafish": "all",
    "bacteria": "all",
    "spots": "all",
}
# A process inherits its parent's peak memory, so a small one has to start it.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print([time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024])
"""


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--data", type=Path, default=SHARED / "data", help="holds the public sets")
    result.add_argument("--judge", type=Path, default=SHARED / "tools/judge.py")
    result.add_argument("--out", type=Path, default=Path("benchmark-output"))
    return result


def add_budget(arguments):
    arguments.add_argument("--minutes", type=float, default=10)
    arguments.add_argument("--steps", type=int, help="in place of --minutes")


def budget_of(options):
    """As options of `morphogen train`."""
    return (
        ["--steps", str(options.steps)] if options.steps else ["--minutes", f"{options.minutes:g}"]
    )


@functools.cache
def outside_judge(path):
    """The outside judge as a module, embedding each set of real videos only once."""
    spec = importlib.util.spec_from_file_location("outside_judge", path)
    judge, known = importlib.util.module_from_spec(spec), {}
    spec.loader.exec_module(judge)
    embed = judge.embed

    def remembered(net, videos):
        key = type(net), videos.shape, float(videos.double().sum())
        if key not in known:
            known[key] = embed(net, videos)
        return known[key]

    judge.embed = remembered
    return judge


def judged(options, name, generated, network=None, size=64):
    judge = outside_judge(options.judge)
    scores = judge.judge(options.data / name, Path(generated), size, network or judge.DINO)
    return {measure: round(value, 3) for measure, value in scores.items()}


def trained(options, name, recipe, **settings):
    """A finished run. Its folder is named after its settings, so benchmarks share their runs."""
    parts = [f"{key}={Path(str(value)).name}" for key, value in sorted(settings.items())]
    run = options.out / ",".join([name, recipe, *parts])
    return morphogen.train(
        options.data / name, run, recipe=recipe, symmetry=SYMMETRY[name], **settings
    )


def scored(options, name, run):
    """The outside judge's scores of 128 sequences from a run, and what its training took."""
    store = run.with_name(f"{run.name}.json")
    if not store.exists():
        with tempfile.TemporaryDirectory() as folder:
            morphogen.generate(run, folder, count=128)
            manifest = morphogen.Run(run).manifest
            took = {"steps": manifest.steps, "seconds": manifest.seconds}
            store.write_text(json.dumps(judged(options, name, folder) | took))
    return json.loads(store.read_text())


def measured(*arguments, module="morphogen"):
    """Seconds and peak memory in MB of a Python process."""
    command = [sys.executable, *(["-m", module] if module else []), *map(str, arguments)]
    launcher = [sys.executable, "-c", _LAUNCHER, *command]
    return json.loads(subprocess.run(launcher, stdout=subprocess.PIPE, check=True).stdout)


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def show(what, value, low=None, high=None):
    """Print a figure beside its target."""
    target = " and ".join(
        f"{w} {x:g}" for w, x in (("at least", low), ("at most", high)) if x is not None
    )
    met = (low is None or value >= low) and (high is None or value <= high)
    print(
        f"{what}: {value:.4g}" + (f" ({target}: {'met' if met else 'MISSED'})" if target else ""),
        flush=True,
    )
