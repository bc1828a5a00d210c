"""Tables with a row for each sequence: its group, grades and conditions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from morphogen.data.annotations.matching import locate_sequences
from morphogen.data.layouts.plan import Plan, PlannedSequence
from morphogen.data.tables import Table
from morphogen.data.tables.facts import Facts, row_facts
from morphogen.errors import require

Described = tuple[PlannedSequence, Facts]


def from_sequence_table(plan: Plan, table: Table) -> None:
    require(
        "stage" not in table,
        f"{table.path} has stages, but no column 'file' or 'onset' that says which frames they "
        "are for. Choose one with --column file=NAME or --column onset=NAME.",
    )
    owners = locate_sequences(plan, table.path, table.cells("sequence"), lists_all=True)
    pairs = zip(owners, row_facts(table), strict=True)
    describe(plan, table.path, [(owner, facts) for owner, facts in pairs if owner])
    note_unused(plan, table, [])


def describe(plan: Plan, path: Path, rows: Sequence[Described]) -> None:
    """Give sequences what their rows say. A column that varies within one is no condition."""
    values = defaultdict(set)
    for sequence, facts in rows:
        for title, value in facts.conditions.items():
            values[title, sequence.name].add(value.casefold())
    varying = dict.fromkeys(title for (title, _), found in values.items() if len(found) > 1)
    for sequence, facts in rows:
        steady = {title: v for title, v in facts.conditions.items() if title not in varying}
        sequence.facts.add(replace(facts, conditions=steady), f"{path}: sequence {sequence.name}")
    plan.note(f"Columns of {path.name} that vary within a sequence, not used", list(varying))


def note_unused(plan: Plan, table: Table, titles: Sequence[str]) -> None:
    """Name these columns, and those that have values but no title."""
    untitled = [f"number {at + 1}" for at in table.other_columns() if not table.header[at]]
    plan.note(f"Columns of {table.path.name} that are not used", [*titles, *untitled])
