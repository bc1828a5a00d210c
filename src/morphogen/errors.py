"""The one exception that users are meant to read."""


class MorphogenError(Exception):
    """A problem that the user can fix. The message is one line that says how."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise MorphogenError(message)


def require_range(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise MorphogenError(f"{option} must be between {low:,} and {high:,}, not {value}.")


def require_choice(option: str, value: object, choices: "tuple[object, ...]") -> None:
    listed = ", ".join(map(str, choices))
    require(value in choices, f"{option} must be one of {listed}, not {value}.")
