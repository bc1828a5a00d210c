"""When the current command began, since a budget in minutes covers its start-up too."""

import time

_process_start: float | None = None


def mark_process_start() -> None:
    global _process_start
    _process_start = time.monotonic()


def command_start() -> float:
    """The command line's start the first time it is asked for; otherwise now."""
    global _process_start
    start, _process_start = _process_start, None
    return start or time.monotonic()
