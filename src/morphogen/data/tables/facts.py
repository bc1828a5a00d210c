"""What a table's row says about its whole sequence."""

from dataclasses import dataclass, field

from morphogen.data.tables.cells import as_label, plain
from morphogen.data.tables.roles import CONDITION_MARK, GRADE_MARK
from morphogen.data.tables.table import Table
from morphogen.data.tables.writing import OWN_TITLES
from morphogen.errors import MorphogenError, require

_YES = ("yes", "y", "true", "1", "x", "exclude", "excluded", "ja", "oui", "wahr", "vrai")
_NO = ("", "no", "n", "false", "0", "keep", "include", "nein", "non", "falsch", "faux")
_ROLES_OF_FRAMES = ("file", "frame", "time", "step")


@dataclass
class Facts:
    group: str = ""
    grades: dict[str, str] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)
    split: str = ""
    exclude: bool = False

    def add(self, other: "Facts", whose: str) -> None:
        """Take what `other` says. A group or a grade may be repeated, but not contradicted."""
        known = {**self.grades, "group": self.group}
        for title, value in {**other.grades, "group": other.group}.items():
            before = known.get(title, "")
            if value and before and value.casefold() != before.casefold():
                raise MorphogenError(f"{whose} has both '{before}' and '{value}' as its {title}.")
        self.group = other.group or self.group
        self.grades |= {title: grade for title, grade in other.grades.items() if grade}
        self.conditions |= other.conditions
        self.split = other.split or self.split
        self.exclude |= other.exclude


def row_facts(table: Table) -> list[Facts]:
    """For each row of a table of sequences or onsets. Columns without a role are conditions."""
    return facts_from(table, condition_columns(table.without(*_ROLES_OF_FRAMES)))


def condition_columns(table: Table) -> dict[str, int]:
    """The position of each column that may hold a condition, by its name."""
    others = [i for i in table.other_columns() if plain(table.header[i]) not in OWN_TITLES]
    positions = sorted({*table.roles.get("condition", []), *others})
    names = [table.header[i].removeprefix(CONDITION_MARK) for i in positions]
    for name in filter(None, names):
        require(names.count(name) == 1, f"{table.path} has two columns '{name}'. Rename one.")
    return {name: position for name, position in zip(names, positions, strict=True) if name}


def facts_from(table: Table, conditions: dict[str, int]) -> list[Facts]:
    grades = {_grade_name(table.header[i]): i for i in table.roles.get("grade", [])}
    groups = table.labels("group")
    splits = table.labels("split")
    excluded = exclusions(table)
    return [
        Facts(
            groups[i],
            {name: as_label(row[at]) for name, at in grades.items() if as_label(row[at])},
            {name: as_label(row[at]) or row[at] for name, at in conditions.items() if row[at]},
            splits[i],
            excluded[i],
        )
        for i, row in enumerate(table.rows)
    ]


def exclusions(table: Table) -> list[bool]:
    marks = [mark.lower() for mark in table.labels("exclude")]
    for mark in dict.fromkeys(marks):
        if mark not in (*_YES, *_NO):
            where = table.where(marks.index(mark))
            raise MorphogenError(f"{where}: under 'exclude', write yes or no, and not '{mark}'.")
    return [mark in _YES for mark in marks]


def _grade_name(title: str) -> str:
    return "grade" if title.casefold() == "grade" else title.removeprefix(GRADE_MARK)
