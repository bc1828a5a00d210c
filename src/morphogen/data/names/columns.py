"""The fields of many names, lined up in columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from morphogen.data.formats.suffixes import without_suffix
from morphogen.data.names.fields import Dialect, Field, split
from morphogen.data.names.vocabulary import Kind
from morphogen.data.timelapse import Array

# Such fields line up with their own kind. Other numbers line up by counting from the name's end.
_OWN_COLUMN = frozenset(Kind) - {
    *(Kind.NUMBER, Kind.COUNTER, Kind.SHOT, Kind.SPECIMEN, Kind.POSITION, Kind.VESSEL)
}
_WELL = re.compile(r"[a-p]\d\d?")

Key = tuple[int, Kind, int]  # Folders up from the file (0 is its name), kind, and which of those.


@dataclass(eq=False)
class Column:
    key: Key
    fields: list[Field | None]  # For each file. Spans are within its name, or its folders.

    @property
    def in_folder(self) -> bool:
        return self.key[0] > 0

    @cached_property
    def present(self) -> list[Field]:
        return [field for field in self.fields if field]

    @property
    def is_complete(self) -> bool:
        return len(self.present) == len(self.fields)

    @cached_property
    def texts(self) -> list[str]:
        """What tells files apart. Letter case does so in folders only."""
        texts = [field.label + field.value if field else "" for field in self.fields]
        return texts if self.in_folder else [text.casefold() for text in texts]

    @cached_property
    def codes(self) -> Array:
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(text, len(numbers)) for text in self.texts])

    @cached_property
    def count(self) -> int:
        """How many different values it has."""
        return int(self.codes.max()) + 1

    @cached_property
    def labels(self) -> set[str]:
        return {field.label for field in self.present}

    @property
    def label(self) -> str | None:
        """The label that all its fields share."""
        return next(iter(self.labels)) if len(self.labels) == 1 else None

    @cached_property
    def kind(self) -> Kind:
        kinds = {field.kind for field in self.present}
        if len(self.labels) > 1 and all(_WELL.fullmatch(text.lower()) for text in self.texts):
            return Kind.POSITION
        return kinds.pop() if len(kinds) == 1 else Kind.NUMBER

    @property
    def is_number(self) -> bool:
        return Kind.NUMBER in (self.key[1], self.kind)

    @property
    def may_be_well(self) -> bool:
        return all(_WELL.fullmatch(text.lower()) for text in set(self.texts))

    @cached_property
    def numbers(self) -> Array:
        return np.array([float(field.value) if field else np.nan for field in self.fields])

    @cached_property
    def place(self) -> tuple[int, float]:
        """Sorts columns as they stand in the path."""
        return -self.key[0], sum(field.start for field in self.present) / len(self.present)


class Names:
    """Files' relative paths, as a table."""

    def __init__(self, files: Sequence[str], dialect: Dialect) -> None:
        self.files = files
        self.dialect = dialect
        self.folders = [file.rpartition("/")[0] for file in files]
        self.stems = [without_suffix(file).rpartition("/")[2] for file in files]
        found: dict[Key, list[Field | None]] = defaultdict(lambda: [None] * len(files))
        for row, (folder, stem) in enumerate(zip(self.folders, self.stems, strict=True)):
            for key, field in _keyed(folder, True, dialect) + _keyed(stem, False, dialect):
                found[key][row] = field
        columns = [Column(key, fields) for key, fields in found.items()]
        self.columns = sorted(columns, key=lambda column: column.place)
        self.varying = [column for column in self.columns if column.count > 1]

    def __len__(self) -> int:
        return len(self.files)

    def before(self, column: Column) -> Column | None:
        at = self.columns.index(column)
        return self.columns[at - 1] if at else None

    def group_numbers(self, columns: Iterable[Column]) -> Array:
        """For each file, a number that those share which agree in all `columns`."""
        numbers = np.zeros(len(self), int)
        for column in columns:
            numbers = np.unique(numbers * column.count + column.codes, return_inverse=True)[1]
        return numbers

    def distinct(self, columns: Iterable[Column]) -> int:
        return int(self.group_numbers(columns).max()) + 1

    def determine(self, columns: Sequence[Column], column: Column) -> bool:
        """Whether files that agree in `columns` also agree in `column`."""
        return self.distinct([*columns, column]) == self.distinct(columns)

    def groups(self, columns: Iterable[Column], order: Sequence[Array] = ()) -> list[list[int]]:
        """The rows that agree in `columns`, sorted by the values in `order`."""
        numbers = self.group_numbers(columns)
        rows = np.lexsort([*reversed(order), numbers])
        starts = np.flatnonzero(np.diff(numbers[rows])) + 1
        return [part.tolist() for part in np.split(rows, starts)]


@lru_cache(2**14)
def _keyed(text: str, is_folder: bool, dialect: Dialect) -> list[tuple[Key, Field]]:
    keyed = []
    seen: Counter[tuple[int, Kind]] = Counter()
    fields = split(text, dialect)
    words = [field for field in fields if field.kind is Kind.WORD]
    for field in [*words, *(field for field in reversed(fields) if field.kind is not Kind.WORD)]:
        depth = 1 + text.count("/", field.end) if is_folder else 0
        kind = field.kind if field.kind in _OWN_COLUMN else Kind.NUMBER
        which = seen[depth, kind]
        seen[depth, kind] += 1
        # A number that opens a name lines up with its like, however many numbers follow it.
        opens = kind is Kind.NUMBER and field.start == 0 and not is_folder and not field.label
        keyed.append(((depth, kind, -1 if opens else which), field))
    return keyed
