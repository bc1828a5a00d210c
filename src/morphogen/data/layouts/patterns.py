"""Sequences and labels from file names, by the user's regular expression."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from morphogen.data.formats.suffixes import without_suffix
from morphogen.data.layouts.plan import Plan, natural
from morphogen.data.names.given import given_times
from morphogen.data.names.timeline import Timeline
from morphogen.data.tables import as_label
from morphogen.data.tables.facts import Facts
from morphogen.data.times import parse_times
from morphogen.errors import MorphogenError, require

_GROUP = re.compile(r"(sequence|group|time|channel|plane)\d*|hours|stage|grade")

Groups = Mapping[str, Sequence[str]]  # For each role, the texts of its groups in order.


class Matches:
    """What a pattern finds in each file's name. Files that it does not match are named."""

    def __init__(self, plan: Plan, files: Sequence[str], pattern: str) -> None:
        regex = _compiled(pattern)
        groups = natural(regex.groupindex)
        self.roles = {group.rstrip("0123456789") for group in groups}
        self.by_file: dict[str, Groups] = {}
        for file in files:
            text = file if "/" in pattern else file.rpartition("/")[2]
            match = regex.search(without_suffix(text)) or regex.search(text.rpartition(".")[0])
            match = match or regex.search(text)
            if match:
                found = defaultdict(list)
                for group in groups:
                    found[group.rstrip("0123456789")].append(match[group] or "")
                self.by_file[file] = found
        example = next(iter(files), "")
        require(self.by_file, f"--pattern matches no file in {plan.root}, such as {example}.")
        unmatched = [file for file in files if file not in self.by_file]
        plan.note("Files that do not match --pattern, left out", unmatched)

    def text(self, file: str, role: str) -> str:
        """sequence2 is appended to sequence, and so on."""
        return "".join(self.by_file.get(file, {}).get(role, ()))

    def timeline(self, files: Sequence[str]) -> Timeline | None:
        if "hours" in self.roles and files:
            times = parse_times([self.text(file, "hours") for file in files], "--pattern", 1)
            return Timeline(times.hours, True, times.are_dates)
        if "time" in self.roles and files:
            return given_times([self.by_file[file]["time"] for file in files])
        return None


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        regex = re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern))
    except re.error as error:
        raise MorphogenError(f"--pattern is not a regular expression: {error}.") from error
    for group in regex.groupindex:
        require(
            _GROUP.fullmatch(group),
            f"--pattern has a group '{group}'. "
            "Use sequence, time, hours, channel, plane, stage, group or grade.",
        )
    return regex


def add_labels(plan: Plan, matches: Matches) -> None:
    """The stages, groups and grades that the pattern finds."""
    if not matches.roles & {"stage", "group", "grade"}:
        return
    for sequence in plan.sequences:
        for entry in sequence.entries:
            entry.stage = as_label(matches.text(entry.file, "stage")) or entry.stage
            grade = as_label(matches.text(entry.file, "grade"))
            facts = Facts(as_label(matches.text(entry.file, "group")), {"grade": grade})
            sequence.facts.add(facts, f"{entry.file}: sequence {sequence.name}")
