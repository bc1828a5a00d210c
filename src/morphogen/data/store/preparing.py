"""Write a prepared folder, or bring one up to date."""

import os
from dataclasses import replace
from pathlib import Path

from morphogen.data.layouts.inspector import Findings
from morphogen.data.options import ReadOptions
from morphogen.data.pictures import save_labelled_sheet
from morphogen.data.raw import RawData, stored_options
from morphogen.data.store.building import CONTENTS, Contents, build_store, store_key
from morphogen.data.store.frame_file import FRAMES, RESIZED, map_frames
from morphogen.data.store.index import Index, as_dataset
from morphogen.data.store.prepared import (
    INDEX,
    PreparedManifest,
    edited_files,
    file_hashes,
    open_store,
    write_tables,
)
from morphogen.data.store.records import DAMAGE, read_record, write_record
from morphogen.data.store.refreshing import FINDINGS
from morphogen.data.store.reuse import LEDGER
from morphogen.errors import MorphogenError, require
from morphogen.storage import MANIFEST, kind_of, output_folder, patiently

CONTACT_SHEET = "contact-sheet.png"
_STORE_FILES = (FRAMES, CONTENTS, LEDGER)


def write_prepared(source: Path, options: ReadOptions, folder: Path, size: int) -> None:
    """Where `folder` is an earlier result of the same request, only what has changed is redone.

    Raises:
        MorphogenError: `folder` holds something else, or files of the user's would be lost.
    """
    earlier = _earlier_result(source, options, folder, size)
    if earlier is None:
        with output_folder(folder) as new:
            _fill(RawData(source, options), new, size, None)
        return
    raw = RawData(source, options)
    is_sound = _is_sound(folder, earlier)
    if is_sound and raw.is_as_in(earlier.source):
        return
    require(
        not edited_files(folder, earlier),
        f"{raw.path} has changed, but {folder} has files that you added or edited. "
        "Choose another --out.",
    )
    lends = is_sound and raw.has_media_of(earlier.source)
    _update(raw, folder, earlier, folder if lends else None)


def _earlier_result(
    source: Path, options: ReadOptions, folder: Path, size: int
) -> PreparedManifest | None:
    if kind_of(folder) != PreparedManifest.kind:
        return None
    manifest = PreparedManifest.read(folder)
    then = (manifest.source.path, manifest.size, stored_options(manifest.source.read_options))
    return manifest if then == (str(source.resolve()), size, stored_options(options)) else None


def _is_sound(folder: Path, manifest: PreparedManifest) -> bool:
    try:
        open_store(folder, folder, manifest)
    except MorphogenError:
        return False
    return True


def _fill(raw: RawData, new: Path, size: int, lender: Path | None) -> None:
    findings = _findings_in(lender)
    with raw.planned(findings) as (plan, reader):
        contents = build_store(plan, new, size, reader, raw.own_scale, lender)
    if (new / RESIZED).exists():
        patiently(os.unlink, new / RESIZED)
    _describe(new, new, *raw.described(plan, contents, size), findings)


def _update(raw: RawData, folder: Path, earlier: PreparedManifest, lender: Path | None) -> None:
    own_files = {MANIFEST, *earlier.files}
    if lender:
        findings = _findings_in(lender)
        with raw.planned(findings) as (plan, _):
            is_same = store_key(plan, raw.own_scale) == earlier.store_key
        if is_same:  # The frames stay where they are, and a job that has them mapped goes on.
            contents = read_record(folder / CONTENTS, Contents)
            with output_folder(folder, replacing=own_files - set(_STORE_FILES)) as new:
                _describe(new, folder, *raw.described(plan, contents, earlier.size), findings)
            return
    with output_folder(folder, replacing=own_files) as new:
        _fill(raw, new, earlier.size, lender)


def _findings_in(folder: Path | None) -> Findings:
    try:
        return read_record(folder / FINDINGS, Findings) if folder else Findings()
    except DAMAGE:
        return Findings()


def _describe(
    new: Path, frames_folder: Path, manifest: PreparedManifest, index: Index, findings: Findings
) -> None:
    """Write all but the store. Its map ends with this call, so that its folder can be moved."""
    write_record(new / INDEX, index)
    write_record(new / FINDINGS, findings)
    dataset = as_dataset(index, map_frames(frames_folder), manifest.pixels, keep_excluded=False)
    write_tables(dataset, new)
    save_labelled_sheet(new / CONTACT_SHEET, dataset.sequences, dataset.timed)
    notes = "".join(f"{note}\n" for note in dataset.notes)
    (new / "notes.txt").write_text(notes, encoding="utf-8", errors="replace")
    files = dict.fromkeys(_STORE_FILES, "") | file_hashes(new)
    replace(manifest, files=dict(sorted(files.items()))).write(new)
