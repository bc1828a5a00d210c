"""What the benchmarks share."""

import argparse
import functools
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"
SYMMETRY = {"avocado": "none", "yeast": "all", "zebrafish": "all"}


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--data", type=Path, default=SHARED / "data", help="holds the public sets")
    result.add_argument("--judge", type=Path, default=SHARED / "tools/judge.py")
    result.add_argument("--out", type=Path, default=Path("benchmark-output"))
    return result


@functools.cache
def _judge(path):
    """The outside judge as a module, embedding each set of real videos only once."""
    spec = importlib.util.spec_from_file_location("outside_judge", path)
    judge, known = importlib.util.module_from_spec(spec), {}
    spec.loader.exec_module(judge)
    embed = judge.embed

    def remembered(net, videos):
        key = videos.shape, float(videos.double().sum())
        if key not in known:
            known[key] = embed(net, videos)
        return known[key]

    judge.embed = remembered
    return judge


def judged(options, name, generated):
    judge = _judge(options.judge)
    scores = judge.judge(options.data / name, Path(generated), 64, judge.DINO)
    return {measure: round(value, 3) for measure, value in scores.items()}


def measured(*arguments, module="morphogen"):
    """Seconds and peak memory in MB of a Python process."""
    command = [sys.executable, *(["-m", module] if module else []), *map(str, arguments)]
    began = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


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
