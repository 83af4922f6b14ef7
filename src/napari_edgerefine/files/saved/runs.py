"""Saved runs: a folder with the result, the report, the settings and the inputs."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files import atomic
from napari_edgerefine.files.images import read_image, write_image
from napari_edgerefine.files.placement import image_keywords
from napari_edgerefine.files.reading import AnyPath, FileError, reading
from napari_edgerefine.files.saved.manifest import (
    Manifest,
    arrays_of,
    checksum,
    checksums,
    identity,
    json_checksum,
    stamp,
)
from napari_edgerefine.files.saved.ownership import marked as marked
from napari_edgerefine.files.saved.ownership import write_listing, written_files
from napari_edgerefine.files.saved.records import recovered_stacks, report_from
from napari_edgerefine.files.saved.settings_files import (
    SETTINGS_NAME,
    read_json,
    settings_text,
    taken_by,
    validated,
)
from napari_edgerefine.pipeline import Run
from napari_edgerefine.refinement.report.report import Report
from napari_edgerefine.refinement.run import Outcome
from napari_edgerefine.settings import Inputs, Settings
from napari_edgerefine.settings.json_text import require_format, to_json

MANIFEST = "run.json"
#: The labels that a refusal leaves.
START = "threshold-NOT-REFINED"
#: Results with one field per phase or per interface.
_STACKS = ("shares", "level_functions")
# Other programs write a run.json too. An empty `inputs` gets lost in archives.
_MARKS = ("inputs", "fit.ome.zarr")
_REPORTS = ("report.md", "report.json", "report.html")
_DESCRIPTIONS = {"spacing", "unit", "attachment_spacings", "notes", "sources", "view"}
_CHANGED = "This has changed since the run was saved. Restore it, or make the run again."


def is_run(path: AnyPath) -> bool:
    """True for the folder of a saved run, and for its run.json."""
    folder = run_folder(path)
    return (folder / MANIFEST).is_file() and any((folder / name).exists() for name in _MARKS)


def require_room(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place where saving would replace anything unasked, or anything but a run."""
    if folder.exists() and not atomic.is_empty_folder(folder):
        if not is_run(folder) or not folder.is_dir():
            raise FileError(f"{folder}: This exists and is not a saved run. Choose a new folder.")
        if not overwrite:
            raise FileError(f"{folder}: A run is saved here. Choose a new folder, or overwrite it.")
    atomic.require_writable(folder)


def publish(draft: Path, folder: Path, *, overwrite: bool) -> None:
    """Move a finished run into place. Users' own files in an overwritten run are kept."""
    require_room(folder, overwrite=overwrite)
    write_listing(draft)
    ours = {"inputs/", *written_files(folder, folder / MANIFEST)} if is_run(folder) else ()
    atomic.publish(draft, folder, last=MANIFEST, replaces=ours)


def save_run(
    folder: AnyPath,
    run: Run,
    *,
    overwrite: bool = False,
    objects: bool = False,
    mesh: bool = False,
    nifti: bool = False,
    zoom: int | None = None,
) -> Path:
    """Write a run; if asked, with tables of its objects and pores, a mesh, its results as NIfTI,
    and its labels on a grid `zoom` times as fine."""
    from napari_edgerefine.files.exports.fine_labels import save_fine_labels
    from napari_edgerefine.files.exports.object_table import save_objects
    from napari_edgerefine.files.exports.page import report_page
    from napari_edgerefine.files.meshes import save_mesh

    target, outcome = Path(folder), run.outcome
    require_room(target, overwrite=overwrite)
    placed = image_keywords(run.inputs, run.spacing, run.unit)
    with atomic.draft_folder(target) as draft:
        for name, field in _results(outcome).items():
            write_image(draft / _result_name(name, outcome.accepted), field, **placed)
            if nifti and name in ("candidate", "labels"):
                write_image(draft / marked(f"{name}.nii.gz", outcome.accepted), field, **placed)
        if objects:
            save_objects(draft / marked("objects.csv", outcome.accepted), run)
            save_objects(draft / marked("pores.csv", outcome.accepted), run, phase=0)
        if objects and outcome.ids is None:
            write_image(
                draft / _result_name("objects", outcome.accepted), outcome.objects, **placed
            )
        if zoom is not None:
            save_fine_labels(draft / marked(f"labels_x{zoom}.ome.tif", outcome.accepted), run, zoom)
        if mesh and outcome.labels.any():
            save_mesh(draft / marked("interfaces.ply", outcome.accepted), run)
        write_inputs(draft, run.settings, run.inputs, arrays_of(run.inputs))
        write_reports(draft, outcome.report, report_page(run))
        (draft / MANIFEST).write_text(to_json(_manifest(run).model_dump()), encoding="utf-8")
        publish(draft, target, overwrite=overwrite)
    return target


def write_inputs(
    draft: Path, settings: Settings, inputs: Inputs, arrays: Mapping[str, Array]
) -> None:
    """Write `arrays`, the attachments, and a settings file that points to those."""
    attachments = taken_by(settings.physics, inputs.attachments)
    (draft / "inputs").mkdir(exist_ok=True)
    for name, values in arrays.items():
        np.save(draft / f"inputs/{name}.npy", values, allow_pickle=False)
    files = {key: _attachment_name(key) for key in attachments}
    for key, values in attachments.items():
        np.save(draft / files[key], values, allow_pickle=False)
    (draft / SETTINGS_NAME).write_text(settings_text(settings, inputs, files), encoding="utf-8")


def write_reports(draft: Path, report: Report, page: str) -> None:
    for name, text in zip(_REPORTS, (report.to_markdown(), report.to_json(), page), strict=True):
        (draft / name).write_text(text, encoding="utf-8")


def load_run(path: AnyPath) -> Run:
    """Read a saved run. Arrays or a report that differ from their checksums are refused."""
    folder = run_folder(path)
    manifest = read_manifest(folder)
    with reading(folder / MANIFEST, "a saved run"):
        settings = Settings.from_dict(manifest.settings)
        arrays: dict[str, Any] = {
            n: _checked(folder / f"inputs/{n}.npy", s) for n, s in manifest.inputs.items()
        }
        attachments = {
            key: _checked(folder / _attachment_name(key), expected)
            for key, expected in manifest.attachments.items()
        }
        results = {
            name: _checked(folder / _result_name(name, manifest.accepted), expected)
            for name, expected in manifest.results.items()
            if name != "report"
        }
        smooth, report = arrays["smooth"], read_report(folder, manifest.results["report"])
        inputs = Inputs(
            shape=smooth.shape,
            attachments=attachments,
            **manifest.model_dump(include=_DESCRIPTIONS),
            **arrays,
        )
        stacks = {name: results.pop(name) for name in _STACKS if name in results}
        results = {name: field.reshape(smooth.shape) for name, field in results.items()}
        candidate = results["candidate"]
        outcome = Outcome(
            accepted=report.accepted,
            candidate=candidate,
            field=candidate if report.accepted else smooth,
            labels=results["labels"],
            report=report,
            control=results.get("control"),
            smooth=smooth,
            region=results["region"] != 0 if "region" in results else None,
            ids=results.get("objects"),
            strokes=inputs.strokes,
            start_labels=results.get(START),
            misfit=results.get("misfit"),
            **(stacks or recovered_stacks(candidate, results["labels"], report)),
        )
        run = Run(settings, inputs, outcome)
        if len(run.spacing) != smooth.ndim:
            raise InputError("The spacing does not match the result.")
        return run


def read_manifest(folder: Path) -> Manifest:
    with reading(folder / MANIFEST, "a saved run"):
        values = read_json(folder / MANIFEST)
        require_format(values)
        if "tiles" in values:
            raise InputError("This run was made in tiles. Open its OME-Zarr images instead.")
        return validated(Manifest, values)


def read_report(folder: Path, expected: str | None = None) -> Report:
    file = folder / "report.json"
    with reading(file, "a report"):
        values = read_json(file)
        if expected is not None and json_checksum(values) != expected:
            raise InputError(_CHANGED)
        return report_from(values)


def holds_run_of(folder: Path, settings: Settings, inputs: Inputs) -> bool:
    """True if the folder holds a whole run of these very settings and arrays, by this version."""
    try:
        saved = load_run(folder)
    except InputError:
        return False
    earlier = replace(saved.inputs, smooth=None) if inputs.smooth is None else saved.inputs
    old, new = (
        identity(choices, given, checksums(arrays_of(given)))
        for choices, given in ((saved.settings, earlier), (settings, inputs))
    )
    same_place = saved.inputs.view.get("affine") == inputs.view.get("affine")
    # Version 0.1.0 recorded no place.
    same_place |= "affine" not in saved.inputs.view
    return old == new and same_place and read_manifest(folder).version == new["version"]


def holds_data_of(folder: Path, inputs: Inputs) -> bool:
    """True if the folder holds a run on the same data, whatever its settings."""
    try:
        saved = read_manifest(folder).inputs.get("data")
    except InputError:
        return False
    return isinstance(inputs.data, np.ndarray) and saved == checksum(inputs.data)


def _manifest(run: Run) -> Manifest:
    report, inputs = run.outcome.report, run.inputs
    return Manifest(
        **stamp(report),
        **identity(run.settings, inputs, checksums(arrays_of(inputs))),
        results={**checksums(_results(run.outcome)), "report": json_checksum(report.to_dict())},
        notes=inputs.notes,
        sources=dict(inputs.sources),
        view=dict(inputs.view),
    )


def _results(outcome: Outcome) -> dict[str, Array]:
    region = None if outcome.region is None else outcome.region.astype(np.uint8)
    optional = {"control": outcome.control, "region": region, "objects": outcome.ids}
    optional |= {
        "misfit": outcome.misfit,
        START: None if outcome.accepted else outcome.start_labels,
    }
    present = {name: values for name, values in optional.items() if values is not None}
    stacks = {name: getattr(outcome, name) for name in _STACKS}
    return {"candidate": outcome.candidate, "labels": outcome.labels, **present, **stacks}


def _result_name(name: str, accepted: bool) -> str:
    suffix = "npy" if name in _STACKS else "ome.tif"
    return marked(f"{name}.{suffix}", accepted or name in ("control", "region", "misfit", START))


def _attachment_name(key: str) -> str:
    return f"inputs/physics.{key}.npy"


def _checked(file: Path, expected: str) -> Array:
    with reading(file, "an array"):
        values = np.load(file) if file.suffix == ".npy" else read_image(file).load()
        if checksum(values) != expected:
            raise InputError(_CHANGED)
        return np.asarray(values)


def run_folder(path: AnyPath) -> Path:
    return Path(path).parent if Path(path).name == MANIFEST else Path(path)
