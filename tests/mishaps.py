"""Run a command in another process, and let something go wrong at its nth change to the disk."""

import io
import itertools
import multiprocessing
import os
import signal
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path

from windows import windows_rule

_PRELOADED = ["timm", "morphogen.training.board", "morphogen.cli.app", "matplotlib.figure"]
_CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Mishap:
    kind: str = "none"  # Or "kill", "full disk" or "pause".
    moment: int = -1  # The change at which a kill or a full disk strikes.
    inputs: tuple[str, ...] = ()  # It pauses when it first opens something in these.


@dataclass(frozen=True)
class Outcome:
    status: int
    errors: str = ""
    changes: int = 0


class Command:
    """Changes are counted within `root`, which also holds the cache.

    Processes are forked from one that has imported the libraries, so they start at once.
    """

    def __init__(self, arguments, root, mishap):
        context = multiprocessing.get_context("forkserver")
        commands = Path(__file__).parents[1].glob("src/morphogen/commands/*.py")
        modules = [f"morphogen.commands.{file.stem}" for file in commands]
        context.set_forkserver_preload([*_PRELOADED, *modules])
        self.pipe, theirs = context.Pipe()
        settings = (list(map(str, arguments)), str(root), mishap, theirs)
        self.process = context.Process(target=_run, args=settings, daemon=True)
        self.process.start()
        theirs.close()

    def wait(self):
        """Its outcome, or None once it pauses."""
        if not self.pipe.poll(_PATIENCE_SECONDS):
            self.process.kill()
            raise TimeoutError("The command hangs.")
        try:
            return self.pipe.recv()
        except EOFError:
            self.process.join()
            return Outcome(self.process.exitcode)

    def resume(self):
        self.pipe.send(None)
        return self.wait()


def _run(arguments, root, mishap, pipe):
    import resource

    from morphogen.cli import main

    os.environ["MORPHOGEN_CACHE"] = f"{root}/cache"
    _hurry()
    changes = itertools.count()
    reads = itertools.count()

    def strike(event, details):
        if event not in ("open", "os.scandir", *_CHANGES):
            return
        path = str(details[0])
        if path.startswith(mishap.inputs) and next(reads) == 0:
            pipe.send(None)
            pipe.recv()
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if not ((writes or event in _CHANGES) and path.startswith(root)):
            return
        if next(changes) != mishap.moment:
            return
        if mishap.kind == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))  # From now on, no file can grow.

    sys.addaudithook(strike)
    sys.stdout = io.StringIO()
    sys.stderr = io.StringIO()
    try:
        with windows_rule():
            main(arguments)
    except SystemExit as stopped:
        status = stopped.code
    except Exception:
        traceback.print_exc()
        status = 1
    pipe.send(Outcome(status, sys.stderr.getvalue(), next(changes)))


def _hurry():
    """Cut short what takes seconds and writes nothing."""
    import morphogen
    from morphogen.commands import demo
    from morphogen.staging.probe import fit_head
    from morphogen.synthesis import trainer

    def fit_briefly(*arguments, **options):
        return fit_head(*arguments, **options | {"steps": 2})

    for name, module in list(sys.modules.items()):
        if name.startswith("morphogen.") and vars(module).get("fit_head") is fit_head:
            module.fit_head = fit_briefly
    trainer.Reviewer = lambda *_: None  # No run is long enough to be reviewed.

    # Few embryos, and steps in place of minutes, so that the demo's result can be compared.
    write = demo.write_simulated
    demo.write_simulated = lambda folder: write(folder, 4, 8)
    demo.train = lambda *paths, **_: morphogen.train(*paths, steps=1, batch=2, device="cpu")
    demo.generate = lambda *paths, **_: morphogen.generate(*paths, count=2, device="cpu")
    demo.evaluate = lambda *paths, **_: morphogen.evaluate(*paths, count=2, frames=3, device="cpu")
