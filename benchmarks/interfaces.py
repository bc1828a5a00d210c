"""Each command and its API function on simulated embryos: a small set, and ten usual ones."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import measured, parser, seconds, show

import morphogen
from morphogen.commands.demo import write_simulated

SEQUENCES = {"small": 24, "large": 1000}
GENERATED = {"small": 8, "large": 320}


def commands(size, folder):
    """Each command's arguments, and the options that are spelt alike in both interfaces."""
    data, prepared = folder.parent / "data", folder / "prepare"
    return {
        "prepare": ([data], {}),
        "train": ([prepared], {"steps": 50}),
        "generate": ([folder / "train"], {"count": GENERATED[size]}),
        "evaluate": ([folder / "generate"], {"real": prepared}),
        "stage train": ([data], {"steps": 50}),
        "stage predict": ([folder / "stage train", data], {}),
        "grade train": ([data], {}),
        "grade predict": ([folder / "grade train", data], {}),
    }


def through_api(name, arguments, options):
    function = morphogen
    for word in name.split():
        function = getattr(function, word)
    return f"{seconds(lambda: function(*arguments, **options)):.1f} s"


def through_command_line(name, arguments, options):
    flags = [part for key, value in options.items() for part in (f"--{key}", value)]
    took, memory = measured(*name.split(), *arguments, *flags)
    return f"{took:.1f} s, {memory:.0f} MB"


def answer_time(*arguments):
    command = [sys.executable, "-m", "morphogen", *arguments]
    return min(seconds(lambda: subprocess.run(command, capture_output=True)) for _ in range(3))


def generation(run, count=300):
    model = morphogen.Run(run)
    for screened, low in ((False, 150), (True, 120)):
        took = [
            seconds(
                lambda s=screened: morphogen.generate(
                    model, count=count, frames=20, keep_copies=not s
                )
            )
            for _ in range(3)
        ]
        show(f"sequences a second, screened: {screened}", count / sorted(took)[1], low=low)
    for written in (count, 10 * count):
        with tempfile.TemporaryDirectory() as out:
            took, memory = measured(
                "generate", run, "--out", out, "--count", written, "--frames", 20
            )
        print(f"writing {written} as PNG: {took:.1f} s, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sizes", nargs="*", choices=SEQUENCES, default=list(SEQUENCES))
    arguments.add_argument("--run", type=Path, help="also time generating from this fast run")
    options = arguments.parse_args()
    show("--help, s", answer_time("--help"), high=0.5)
    show("a usage error, s", answer_time("train", "--nonsense"), high=0.5)
    if options.run:
        generation(options.run)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as root:
            write_simulated(Path(root, "data"), SEQUENCES[size], 20)
            for interface in (through_command_line, through_api):
                (folder := Path(root, interface.__name__)).mkdir()
                os.environ["MORPHOGEN_CACHE"] = str(folder / "cache")
                for name, (inputs, settings) in commands(size, folder).items():
                    out = folder / (f"{name}.csv" if "predict" in name else name)
                    took = interface(name, inputs, settings | {"out": out})
                    print(f"{size}, {name}, {interface.__name__}: {took}", flush=True)
