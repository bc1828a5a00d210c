"""Sequences and labels from file names, by the user's regular expression."""

import re
from collections import defaultdict
from collections.abc import Sequence

from morphogen.data.layouts import describe, from_names, natural, stacks_among
from morphogen.data.options import ReadOptions
from morphogen.data.plan import Entry, Plan, PlannedSequence, start_at_zero
from morphogen.data.tables import as_label
from morphogen.data.times import parse_times
from morphogen.errors import MorphogenError, require


def from_pattern(plan: Plan, files: Sequence[str], options: ReadOptions) -> None:
    """Read sequence, time, stage, group and grade out of each file's name."""
    fields = _fields(plan, files, str(options.pattern))
    roles = next(iter(fields.values()))
    if not roles.keys() & {"sequence", "time", "hours"}:
        from_names(plan, list(fields), options)
        for named in plan.sequences:
            for entry in named.entries:
                _label(named, entry, fields[entry.file])
        return
    role = "hours" if "hours" in roles else "time"
    parsed = parse_times([f.get(role, "") for f in fields.values()], "--pattern", 1)
    times, stamps = parsed.hours, parsed.are_dates
    sequences: dict[str, PlannedSequence] = {}
    for (file, found), time in zip(fields.items(), times, strict=True):
        name = found.get("sequence") or file.rpartition("/")[0] or plan.root.resolve().name
        sequence = sequences.setdefault(name, PlannedSequence(name))
        sequence.entries.append(Entry(file, time))
        sequence.timed = stamps or role == "hours"
        _label(sequence, sequence.entries[-1], found)
    for sequence in sequences.values():
        only = [entry.file for entry in sequence.entries]
        sequence.stack = len(only) == 1 and bool(stacks_among(plan, only, options))
        if stamps:
            start_at_zero(sequence)
    plan.sequences += sequences.values()


def _label(sequence: PlannedSequence, entry: Entry, found: dict[str, str]) -> None:
    entry.stage = as_label(found.get("stage", ""))
    describe(sequence, found.get("group", ""), {"grade": found.get("grade", "")}, entry.file)


def _fields(plan: Plan, files: Sequence[str], pattern: str) -> dict[str, dict[str, str]]:
    """What the pattern's groups hold for each file. sequence2 is appended to sequence."""
    try:
        regex = re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern))
    except re.error as error:
        raise MorphogenError(f"--pattern is not a regular expression: {error}.") from error
    for group in regex.groupindex:
        require(
            re.fullmatch(r"(sequence|group)\d*|time|hours|stage|grade", group),
            f"--pattern has a group '{group}'. Use sequence, time, hours, stage, group or grade.",
        )
    fields = {}
    for file in natural(files):
        text = file if "/" in pattern else file.rpartition("/")[2]
        if match := regex.search(text.rpartition(".")[0]) or regex.search(text):
            found: dict[str, str] = defaultdict(str)
            for group in natural(list(regex.groupindex)):
                found[group.rstrip("0123456789")] += match[group] or ""
            fields[file] = dict(found)
    require(fields, f"--pattern matches no file in {plan.root}, such as {files[0]}.")
    plan.note("Files that do not match --pattern, left out", [f for f in files if f not in fields])
    return fields
