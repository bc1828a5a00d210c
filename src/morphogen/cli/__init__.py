"""The command line: parse, call, print. Nothing heavy is imported until a command runs."""

import io
import logging
import sys

from morphogen.cli.allocator import reuse_freed_memory
from morphogen.clock import command_start, mark_process_start
from morphogen.errors import MorphogenError


def main(arguments: list[str] | None = None) -> None:
    mark_process_start()
    from typer import TyperException

    from morphogen.cli.app import app

    reuse_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows redirects output in a code page, and a name outside it would lose its whole line.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("morphogen")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stdout)], False
    log.setLevel(logging.INFO)
    logging.raiseExceptions = False  # Output piped into `head` is no reason for tracebacks.
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = app(arguments or ["--help"], "morphogen", standalone_mode=False)
    except (MorphogenError, OSError) as error:
        status = _fail(str(error), 1)
    except TyperException as error:
        status = _fail(f"{error.format_message()} See --help.", 2)
    finally:
        command_start()  # Spend the mark, in case this process goes on to use the API.
    if status == 130:
        print("Stopped. Training resumes when you run the same command again.", file=sys.stderr)
    sys.exit(status or 0)


def _fail(message: str, status: int) -> int:
    print("error:", " ".join(message.split("\n")), file=sys.stderr)
    return status
