"""The commands `perturb`, `train` and `repair`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from napari_edgerefine import topology
from napari_edgerefine.arrays import Array
from napari_edgerefine.commands.terminal import Exit, say, watched
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import new_file, require_free, write_text
from napari_edgerefine.files.exports.change_table import change_table
from napari_edgerefine.files.images import Image, read_image, require_image_name, write_image
from napari_edgerefine.files.placement import image_keywords
from napari_edgerefine.files.saved.runs import is_run, load_run
from napari_edgerefine.options import Options
from napari_edgerefine.repairing import evidence_of, phases_of
from napari_edgerefine.topology.labels import Labels
from napari_edgerefine.topology.perturbation import segmentation_map
from napari_edgerefine.topology.segmentations import Form, Segmentation

OptionsT = TypeVar("OptionsT", bound=Options)


def perturb(
    segmentation: str,
    out: Path,
    labels: bool,
    background: int | None,
    frame: int | None,
    channel: int | None,
    overwrite: bool,
    **options: Any,
) -> Exit:
    settings = _given(topology.Perturbation, options)
    require_image_name(out, overwrite=overwrite)
    image = read_image(segmentation)
    values = image.load(frame, channel)
    ids = Labels.read(values, background) if labels or background else None
    clean = segmentation_map(values if ids is None else ids.mask)
    perturbed = topology.perturb(clean, settings)
    result = ids.on(perturbed > 0.5) if ids is not None and labels else perturbed
    write_image(out, result, **_placed(image), overwrite=overwrite)
    return _report({None: [topology.betti(one > 0.5) for one in (clean, perturbed)]}, out)


def train(labels: list[str], out: Path, device: str, overwrite: bool, **options: Any) -> Exit:
    settings = _given(topology.Training, options)
    require_free(out, overwrite=overwrite)
    trainer = topology.Trainer(
        [read_image(path).load() for path in labels], settings, device=device
    )
    code = Exit.DONE
    try:
        best = watched(trainer.steps())
    except KeyboardInterrupt:
        if trainer.best is None:
            raise
        best, code = trainer.best, Exit.INTERRUPTED
    with new_file(out, overwrite=overwrite) as draft:
        best.save(draft)
    step, loss = min(trainer.validation, key=lambda entry: entry[1])
    say(f"Validation loss: {trainer.validation[0][1]:.4g} at first, {loss:.4g} at step {step}")
    say(f"Saved {out}")
    return code


def repair(
    probability: str,
    out: Path,
    weights: Path | None,
    image: str | None,
    run: Path | None,
    confidence: float,
    changes: Path | None,
    classes: bool,
    frame: int | None,
    channel: int | None,
    overwrite: bool,
    **options: Any,
) -> Exit:
    require_image_name(out, overwrite=overwrite)
    if changes is not None:
        require_free(changes, overwrite=overwrite)
    if not 0 <= confidence <= 1:
        raise InputError(f"--confidence is {confidence}; give a number from 0 to 1.")
    if is_run(Path(probability)):
        saved = load_run(probability)
        values, placed = phases_of(saved), image_keywords(saved.inputs, saved.spacing, saved.unit)
        stacked, options = values.ndim > saved.smooth.ndim, options | evidence_of(saved)
    else:
        source = read_image(probability)
        stacked = classes or (channel is None and source.count("C") > 1)
        values = (
            _channels(source, frame, channel, classes) if stacked else source.load(frame, channel)
        )
        placed, options = _placed(source), options | {"spacing": source.spacing}
    if run is not None:
        options |= evidence_of(load_run(run))
    if image is not None:
        options["image"] = _picture(read_image(image), frame)
    model = None if weights is None else topology.Model.load(weights)
    job = topology.propose_steps(values, model, class_axis=0 if stacked else None, **options)
    proposal = watched(job)
    accepted, form = proposal.above(confidence), proposal.given.form
    as_maps = form in (Form.MAP, Form.OVERLAPPING) or (classes and out.suffix.lower() == ".npy")
    result = proposal.probability(accepted) if as_maps else proposal.labels(accepted)
    if form is Form.OVERLAPPING:
        placed["axes"] = "C" + "ZYX"[1 - result.ndim :]
    elif form is Form.SOFTMAX and not stacked:
        placed = {}  # One of the file's spatial axes held the classes.
    write_image(out, result, **placed, overwrite=overwrite)
    if changes is not None:
        write_text(changes, change_table(proposal, accepted), overwrite=overwrite)
    for note in proposal.notes:
        say(note)
    made = int(accepted.sum())
    say(f"Changes made: {made or 'none'}. Offered but not made: {len(accepted) - made}.")
    return _report(proposal.betti(accepted), out)


def _channels(source: Image, frame: int | None, channel: int | None, asked: bool) -> Array:
    """All channels. Unless they were asked for, they must be a softmax."""
    if channel is not None or source.count("C") < 2:
        raise InputError("--classes needs an image with several channels, and no --channel.")
    maps = np.array([source.load(frame, index) for index in range(source.count("C"))])
    if not asked and Segmentation.read(maps, 0).form is not Form.SOFTMAX:
        raise InputError("The channels do not sum to 1. Choose a --channel, or give --classes.")
    return maps


def _picture(source: Image, frame: int | None) -> Array:
    """One frame, with any channels or colours last."""
    values = source[frame or 0] if "T" in source.axes else source[()]
    return np.moveaxis(values, 0, -1) if "C" in source.axes else values


def _placed(image: Image) -> dict[str, Any]:
    return {name: getattr(image, name) for name in ("spacing", "unit", "affine", "space")}


def _given(kind: type[OptionsT], options: dict[str, Any]) -> OptionsT:
    return kind(**{name: value for name, value in options.items() if value is not None})


def _report(numbers: Mapping[int | None, Sequence[Sequence[int]]], out: Path) -> Exit:
    for label, (old, new) in numbers.items():
        which = "" if label is None else f" of class {label}"
        say(f"Betti numbers{which}: {old} before, {new} after")
    say(f"Saved {out}")
    return Exit.DONE
