"""Tables as spreadsheets save them, what they say about time-lapses, and safe CSV output."""

from morphogen.data.tables.cells import as_label, tidy
from morphogen.data.tables.grids import SUFFIXES
from morphogen.data.tables.onsets import Onset, OnsetTable, read_onsets, write_onsets
from morphogen.data.tables.table import Table, read_columns, read_table
from morphogen.data.tables.writing import condition_title, grade_title, write_table

__all__ = [
    "SUFFIXES",
    "Onset",
    "OnsetTable",
    "Table",
    "as_label",
    "condition_title",
    "grade_title",
    "read_columns",
    "read_onsets",
    "read_table",
    "tidy",
    "write_onsets",
    "write_table",
]
