"""Dicts of scores, and the list with no result in it."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from morphogen.notebook import Results, Scores
from morphogen.report.displays.display import Display, Row, Table, display, listed

_INTERVAL = "interval"


@display.register(Results)
def _nothing(results: object) -> Display:
    return Display("No results", tables={"results": list})


@display.register
def _scores(scores: Scores) -> Display:
    tables: dict[str, Table] = {"scores": partial(_numbers, scores, "")}
    if "measures" in scores:
        compared = scores.get("compared", {scores["name"]: scores})
        tables = {
            "measures": partial(_measures, compared),
            "sequences": partial(_listed_rows, compared, "sequences"),
            "verdict": partial(_listed_rows, compared, "verdict"),
        }
    verdict = scores.get("verdict", [])
    lines = [verdict] if isinstance(verdict, str) else list(map(_sentence, verdict))
    numbers = [row for row in _numbers(scores, "") if isinstance(row["value"], float)]
    headline = listed([f"{row['score']}={row['value']:.3g}" for row in numbers])
    return Display(f"Scores: {headline or 'none held out'}", lines, tables=tables)


def _sentence(answer: Mapping[str, str]) -> str:
    return f"{answer['question']} {answer['word']}. {answer['reason']}"


def _numbers(scores: Mapping[str, Any], prefix: str) -> Iterator[Row]:
    """Every number, under its path in the dict, with its interval if it has one."""
    for name, value in scores.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float) and not isinstance(value, bool):
            low, high = scores.get(f"{name}_{_INTERVAL}") or scores.get(_INTERVAL) or (None, None)
            yield {"score": prefix + name, "value": value, "low": low, "high": high}


def _measures(compared: Mapping[str, Any]) -> Iterator[Row]:
    for name, metrics in compared.items():
        for measure, estimate in metrics["measures"].items():
            own = {part: value for part, value in estimate.items() if part != "real"}
            real = {f"real_{part}": value for part, value in estimate["real"].items()}
            yield {"name": name, "measure": measure, **own, **real}


def _listed_rows(compared: Mapping[str, Any], key: str) -> Iterator[Row]:
    for name, metrics in compared.items():
        for row in metrics[key]:
            yield {"name": name, **row}
