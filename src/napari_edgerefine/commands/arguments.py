"""The text of the options of `refine` and `reconstruct`, parsed."""

import json
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

from napari_edgerefine import units
from napari_edgerefine.batch.loading import Loader, Source, item_names
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.saved.runs import is_run
from napari_edgerefine.files.saved.settings_files import load_settings


def loader_from(
    *,
    settings: Path | None,
    physics: str | None,
    psf: str | None,
    sigma: str | None,
    angles: str | None,
    attach: list[str] | None,
    views: str | None,
    binning: int | None,
    view_step: int | None,
    spacing: str | None,
    unit: str | None,
    noise_map: str | None,
    mask: str | None,
    support: str | None,
    changes: list[str] | None,
    truth: str | None = None,
    labels: str | None = None,
    region: str | None = None,
    split: bool = False,
    levels: str | None = None,
    names: str | None = None,
    method: str | None = None,
    **plain: Any,
) -> Loader:
    """`plain` holds the options that are settings by the same name."""
    named = {
        "physics.kind": physics or ("blur" if psf or sigma else None),
        "physics.binning": binning,
        "physics.view_step": view_step,
        "method.kind": method,
        "levels": None if levels is None else parse_value(levels),
        "names": None if names is None else [name.strip() for name in names.split(",")],
        "spacing": None if spacing is None else numbers(spacing, "--spacing"),
        "unit": units.symbol(unit),
        "split": split or None,
        "sample_outline": None if region is None else region == "sample",
        **plain,
    }
    chosen = {name: value for name, value in named.items() if value is not None}
    chosen |= _blur_changes(psf, sigma)
    chosen |= {name: parse_value(text) for name, text in _pairs(changes, "--set")}
    files = {"psf": psf, "angles": angles, **dict(_pairs(attach, "--attach"))}
    arrays = {"noise": noise_map, "mask": mask, "support": support, "truth": truth}
    arrays |= {"labels": labels, "region": None if region == "sample" else region}
    return Loader(
        None if settings is None else load_settings(settings),
        chosen,
        {key: path for key, path in files.items() if path is not None},
        {role: path for role, path in arrays.items() if path is not None},
        None if views is None else _span(views, "--views"),
    )


def sources_from(
    data: list[str], smooth: list[str] | None, frame: str | None, channel: str | None
) -> list[tuple[str, Source]]:
    """Every input file, frame and channel that is asked for, each with a name."""
    if smooth and len(smooth) != len(data):
        raise InputError(
            f"There are {len(data)} inputs; give --smooth once for each, or not at all."
        )
    spans = {"T": _span(frame, "--frame"), "C": _span(channel, "--channel")}
    sources = []
    for path, name, start in zip_longest(data, item_names(data), smooth or ()):
        for at, hue in product(*(_indices(path, axis, span) for axis, span in spans.items())):
            suffix = ("" if at is None else f"_t{at:04d}") + ("" if hue is None else f"_c{hue}")
            sources.append((name + suffix, Source(path, start, at, hue)))
    return sources


def is_range(text: str | None) -> bool:
    return text is not None and (text == "all" or ":" in text)


def parse_value(text: str) -> Any:
    """JSON, a list without its brackets, or a word. In a list, "auto" leaves an entry open."""
    try:
        return json.loads(text)
    except ValueError:
        if "," not in text:
            return text
    entries = [entry.strip() for entry in text.strip("[]()").removesuffix(",").split(",")]
    return [None if entry.lower() in ("auto", "none") else parse_value(entry) for entry in entries]


def numbers(text: str, option: str, kind: type = float) -> tuple[Any, ...]:
    try:
        return tuple(kind(entry) for entry in text.split(","))
    except ValueError:
        raise InputError(
            f"{option} is {text!r}; give one number, or one for each axis with commas between."
        ) from None


def _blur_changes(psf: str | None, sigma: str | None) -> dict[str, Any]:
    if sigma is None:
        return {} if psf is None else {"physics.psf": "measured"}
    if psf is not None:
        raise InputError("Give --psf or --sigma, not both.")
    if sigma == "auto":
        return {"physics.psf": "auto"}
    widths = numbers(sigma, "--sigma")
    if len(widths) > 3 or len(set(widths[-2:])) > 1:
        raise InputError(f"--sigma is {sigma!r}; give one width, or z,y,x with y and x equal.")
    depth = widths[0] if len(widths) == 3 else None
    return {"physics.psf": "gaussian", "physics.sigma": widths[-1], "physics.sigma_z": depth}


def _pairs(entries: list[str] | None, option: str) -> list[tuple[str, str]]:
    for entry in entries or ():
        if "=" not in entry:
            raise InputError(f"{option} is {entry!r}; give a name and a value with = between.")
    return [(name, value) for name, _, value in (entry.partition("=") for entry in entries or ())]


def _span(text: str | None, option: str) -> slice | None:
    """`N`, `START:STOP`, `START:STOP:STEP` or `all`."""
    if text is None:
        return None
    parts = ("::" if text == "all" else text).split(":")
    if len(parts) > 3 or not all(part.isdecimal() or (not part and parts[1:]) for part in parts):
        raise InputError(f"{option} is {text!r}; give a number from 0, START:STOP:STEP, or all.")
    ends = [int(part) if part else None for part in parts]
    if ends[2:] == [0]:
        raise InputError(f"{option} is {text!r}; the step must be 1 or more.")
    return slice(*ends) if parts[1:] else slice(int(text), int(text) + 1)


def _indices(path: str, axis: str, span: slice | None) -> list[int | None]:
    """A file that cannot be opened, or has none of these, stays in so that it fails in its turn."""
    if span is None or is_run(path):
        return [None]
    try:
        return list(range(read_image(path).count(axis))[span]) or [span.start]
    except InputError:
        return [None]
