"""Open a prepared folder, and follow its source for as long as that can be read."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from morphogen.data.annotations.finding import read_tables, usual_tables
from morphogen.data.layouts.inspector import Findings
from morphogen.data.layouts.plan import Plan
from morphogen.data.options import ReadOptions
from morphogen.data.planning import annotate
from morphogen.data.raw import READER_VERSION, RawData, Stored, stored_options
from morphogen.data.store.building import CONTENTS, Contents, store_key
from morphogen.data.store.cache import through_cache
from morphogen.data.store.index import as_plan, index_of
from morphogen.data.store.prepared import PreparedManifest, open_store, require_unedited
from morphogen.data.store.records import DAMAGE, read_record
from morphogen.data.timelapse import Pixels
from morphogen.errors import MorphogenError, require

FINDINGS = "findings.json"
log = logging.getLogger(__name__)


def open_prepared(
    folder: Path, size: int | None, options: ReadOptions, scale: Pixels | None
) -> Stored:
    """At `size` and `scale` if the source is there to give them, and else as it was prepared.

    Raises:
        MorphogenError: The folder is damaged or was edited, or `options` would change its frames.
    """
    labelling = ReadOptions(
        table=options.table,
        columns=options.columns,
        stage_order=options.stage_order,
        use_predicted=options.use_predicted,
    )
    require(
        stored_options(options) == stored_options(labelling),
        f"{folder} is already prepared. Give the options for reading files to prepare instead.",
    )
    stored = as_prepared(folder)
    manifest = stored.manifest
    require_unedited(folder, manifest)
    if os.path.exists(manifest.source.path):
        try:
            stored = _refreshed(stored, size or manifest.size, scale)
        except (MorphogenError, *DAMAGE) as error:
            log.warning(
                "%s is used as it was prepared, since its source cannot be read: %s", folder, error
            )
    return _with_own_tables(stored, folder, labelling)


def as_prepared(folder: Path) -> Stored:
    manifest = PreparedManifest.read(folder)
    return Stored(manifest, *open_store(folder, folder, manifest), folder.resolve())


def needs_rescaling(own: Pixels, scale: Pixels | None) -> bool:
    if scale is None or scale.dtype != own.dtype:
        return False
    return (list(scale.low), list(scale.high)) != (list(own.low), list(own.high))


def _refreshed(stored: Stored, size: int, scale: Pixels | None) -> Stored:
    manifest = stored.manifest
    state = manifest.source
    for table in state.tables:
        require(Path(table).exists(), f"{table} is gone.")
    raw = RawData(Path(state.path), state.read_options)
    has_media = raw.has_media_of(state)
    is_complete = has_media or not raw.listing.closed_folders
    require(is_complete or _holds_all(raw, stored), f"part of {state.path} cannot be opened.")
    fits = size == manifest.size and not needs_rescaling(manifest.pixels, scale)
    if fits and raw.is_as_in(state):
        return stored
    if fits and has_media:
        with raw.planned(read_record(stored.folder / FINDINGS, Findings)) as (plan, _):
            if store_key(plan, raw.own_scale) == manifest.store_key:
                contents = read_record(stored.folder / CONTENTS, Contents)
                return replace(stored, index=raw.described(plan, contents, size)[1])
    lender = stored.folder if has_media and size == manifest.size else None
    fresh = through_cache(raw, size, scale, lender)
    lost = _files_of(stored) & {file for file, _, _ in fresh.index.unreadable}
    require(not lost, f"{min(lost, default='')} cannot be read now.")
    if state.reader_version == READER_VERSION and not has_media:
        log.warning("%s has changed since it was prepared, so it is read anew.", state.path)
    elif state.reader_version != READER_VERSION and fits and not _agree(stored, fresh):
        log.warning("%s is now read differently than when it was prepared.", state.path)
    return fresh


def _files_of(stored: Stored) -> set[str]:
    return {file for sequence in stored.index.sequences for file in sequence.files}


def _holds_all(raw: RawData, stored: Stored) -> bool:
    return _files_of(stored) <= {*raw.listing.media, *stored.manifest.source.outside_files}


def _agree(one: Stored, other: Stored) -> bool:
    def reading(stored: Stored) -> object:
        sequences = [(s.name, s.times, s.stages, s.facts.group) for s in stored.index.sequences]
        return stored.manifest.content_digest, sequences

    return reading(one) == reading(other)


def _with_own_tables(stored: Stored, folder: Path, options: ReadOptions) -> Stored:
    """An onsets.csv in the prepared folder itself, and --table, label it without its source."""
    found = usual_tables(folder, [path.name for path in folder.iterdir()])
    onsets = {name: path for name, path in found.items() if name == "onsets"}
    if not (onsets or options.table or options.columns or options.stage_order):
        return stored
    plan = as_plan(stored.index, folder)
    label_sequences(plan, onsets, options)
    return replace(stored, index=index_of(plan, options.stage_order))


def label_sequences(plan: Plan, usual: dict[str, Path], options: ReadOptions) -> None:
    """For frames that are already decoded, which only tables of sequences or onsets can label."""
    tables = read_tables(plan, usual, options)
    require(
        tables.frames is None,
        f"{options.table} lists files, so it needs the raw folder, and not {plan.root}.",
    )
    annotate(plan, tables, options)
