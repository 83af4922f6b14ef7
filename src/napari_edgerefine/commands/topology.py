"""The commands `perturb`, `train` and `repair`."""

from pathlib import Path
from typing import Any, TypeVar

from napari_edgerefine import topology
from napari_edgerefine.arrays import Array
from napari_edgerefine.commands.terminal import Exit, say, watched
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.atomic import new_file, require_free
from napari_edgerefine.files.images import Image, read_image, require_image_name, write_image
from napari_edgerefine.options import Options
from napari_edgerefine.topology.probability import probability_map, segmentation_map

OptionsT = TypeVar("OptionsT", bound=Options)


def perturb(
    segmentation: str,
    out: Path,
    frame: int | None,
    channel: int | None,
    overwrite: bool,
    **options: Any,
) -> Exit:
    settings = _given(topology.Perturbation, options)
    require_image_name(out, overwrite=overwrite)
    image = read_image(segmentation)
    clean = segmentation_map(image.load(frame, channel))
    perturbed = topology.perturb(clean, settings)
    write_image(out, perturbed, **_placed(image), overwrite=overwrite)
    return _report(clean[None], perturbed[None], out)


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
    classes: bool,
    keep_clean: bool,
    frame: int | None,
    channel: int | None,
    device: str,
    overwrite: bool,
) -> Exit:
    require_image_name(out, overwrite=overwrite)
    image = read_image(probability)
    if classes and (channel is not None or image.count("C") < 2 or out.suffix.lower() != ".npy"):
        raise InputError(
            "--classes needs an image with several channels, no --channel, and an --out that "
            "ends in .npy."
        )
    channels = range(image.count("C")) if classes else [channel]
    broken = probability_map([image.load(frame, index) for index in channels])
    model = None if weights is None else topology.Model.load(weights)
    repaired = watched(
        topology.repair_steps(broken, model, class_axis=0, keep_clean=keep_clean, device=device)
    )
    result = repaired if classes else repaired[0]
    write_image(out, result, **_placed(image), overwrite=overwrite)
    return _report(broken, repaired, out)


def _placed(image: Image) -> dict[str, Any]:
    return {name: getattr(image, name) for name in ("spacing", "unit", "affine", "space")}


def _given(kind: type[OptionsT], options: dict[str, Any]) -> OptionsT:
    return kind(**{name: value for name, value in options.items() if value is not None})


def _report(before: Array, after: Array, out: Path) -> Exit:
    """Both arrays hold one map per class."""
    for index, maps in enumerate(zip(before, after, strict=True)):
        old, new = (topology.betti(values > 0.5) for values in maps)
        which = f" of class {index}" if len(before) > 1 else ""
        say(f"Betti numbers{which}: {old} before, {new} after")
    say(f"Saved {out}")
    return Exit.DONE
