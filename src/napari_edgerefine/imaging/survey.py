"""From a blurred image to its appearance and a first drawing of its phases."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_edgerefine.arrays import Array, Region
from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.data.noise_law import NoiseLaw, estimate_noise
from napari_edgerefine.fitting.data.units import Units
from napari_edgerefine.imaging.appearance import Appearance
from napari_edgerefine.imaging.cut import WienerCut
from napari_edgerefine.imaging.division import given_start
from napari_edgerefine.imaging.filters import filled, quantile, sample, softened
from napari_edgerefine.imaging.first_look import choose_start
from napari_edgerefine.imaging.glow import glow
from napari_edgerefine.imaging.shading import Shading
from napari_edgerefine.imaging.specks import touching, without_debris, without_specks, without_wisps
from napari_edgerefine.imaging.spectra import Spectra
from napari_edgerefine.imaging.start import in_voxels
from napari_edgerefine.imaging.texture import texture
from napari_edgerefine.imaging.widths import BlurFamily
from napari_edgerefine.progress import Job, Progress

STAGE = "Fitting the blur and the shading"
#: Rounds of the cut end once widths and contrast change by less than this share.
SETTLED = 0.02
FEWEST_ROUNDS, MOST_ROUNDS = 3, 6
#: A given width stands if the fitted one is within this factor, which is the fit's own bias.
AGREEMENT = 1.12


@dataclass(frozen=True)
class Picture:
    """An image with what is known of it. `sides` are the voxel's, over the smallest.

    `psf` is None for a Gaussian, and `widths` its σ in voxels, if they were given. Saturated
    voxels are `clipped`. `marked` are the phases as the user's threshold shows
    them, and `held` the values that the user fixed. The noise `law` is estimated if it is missing.
    """

    image: Array
    measured: Array | None
    sides: tuple[float, ...]
    psf: Array | None = None
    widths: tuple[float, ...] | None = None
    phases: int | None = 2
    clipped: Array | None = None
    marked: Array | None = None
    held: dict[int, float] = field(default_factory=dict)
    law: NoiseLaw | None = None

    def cropped(self, region: Region) -> Picture:
        parts: dict[str, Any] = {
            name: np.ascontiguousarray(values[region])
            for name in ("image", "measured", "clipped", "marked")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, **parts)


@dataclass(frozen=True)
class Sketch:
    """The image without its `shading`, its Wiener `estimate`, and the cut through that.

    `functions` are positive above each interface, and `first` holds the phases before the cut.
    """

    appearance: Appearance
    spectra: Spectra
    shading: Shading
    levelled: torch.Tensor
    estimate: torch.Tensor
    functions: torch.Tensor
    first: torch.Tensor


def survey_steps(
    picture: Picture, device: torch.device, known: Appearance | None = None
) -> Job[Sketch]:
    """Fit the image's appearance, unless that is `known` from another part of it."""
    yield Progress(STAGE, 0.0)
    values = picture.image if picture.measured is None else picture.image[picture.measured]
    values = values.ravel()[:: values.size // 20_000 | 1].astype(float)
    units = (
        known.units
        if known
        else Units(float(values.mean()), float(values.std() or np.ptp(picture.image)))
    )
    measured, clipped, marked = (
        None if flags is None else torch.from_numpy(flags).to(device)
        for flags in (picture.measured, picture.clipped, picture.marked)
    )
    image = filled(units.tensor(picture.image, device), measured)
    look, background = _first_look(picture, image, measured, marked, units, known)
    if background is not None:
        image -= background
    if look.start.ceiling is not None and not look.start.marked:
        image.clamp_(max=look.start.ceiling)
    soft = softened(image, in_voxels(look.start.smoothing, picture.sides))
    functions = look.start.functions(soft)
    if marked is not None:
        inside = torch.stack([marked > phase for phase in range(len(functions))])
        functions = _as_marked(functions, inside, halved=look.start.unequal)
    if background is not None and len(functions) == 1:
        without_wisps(functions[0], soft - look.start.values[0], look.start.edges)
    if look.start.unequal and not look.start.marked:
        without_debris(functions[0], soft - look.start.values[0])
    first = (functions > 0).sum(0, dtype=torch.uint8)
    spectra = Spectra(picture.image.shape, picture.sides, device)
    blurs = BlurFamily(spectra, picture.psf)
    cut = WienerCut(image, measured, spectra, blurs, look, functions)
    seeds = None
    if marked is not None and len(functions) == 1:
        heights = (
            (soft - quantile(sample(soft), 1 - float(marked.float().mean()))).abs_().add_(1e-6)
        )
        seeds = without_specks(torch.where(marked > 0, heights, -heights), look.widths)
    del soft, functions
    yield from _rounds(cut, picture, seeds, clipped, learn=known is None)
    if known is None:
        cut.appearance = replace(cut.appearance, widths=_simplest(cut.appearance.widths, picture))
    look = cut.appearance
    if known is None:
        trusted = measured
        if clipped is not None:
            trusted = ~clipped if measured is None else ~clipped & measured
        scatter, uniform = texture(cut, trusted, blind=picture.widths is None)
        look = replace(look, scatter=scatter, uniform=uniform)
    shading = cut.shading
    if background is not None:
        shading = Shading(background.div_(look.contrast).add_(shading.offset), shading.gain)
    return Sketch(look, spectra, shading, cut.levelled, cut.estimate, cut.functions, first)


def busiest(picture: Picture, most: int) -> Region:
    """The block of at most `most` voxels whose values vary most."""
    image, counts = picture.image, np.ones(picture.image.ndim, int)
    while image.size / counts.prod() > most:
        counts[np.argmax(image.shape / counts)] += 1
    blocks = [
        tuple(
            slice(size * place // count, size * (place + 1) // count)
            for size, place, count in zip(image.shape, index, counts, strict=True)
        )
        for index in np.ndindex(*counts)
    ]

    def variety(block: Region) -> float:
        values = image[block] if picture.measured is None else image[block][picture.measured[block]]
        return float(values.size * values.var()) if values.size else 0.0

    return max(blocks, key=variety)


def agree(widths: tuple[float, ...], given: tuple[float, ...]) -> bool:
    """Whether two blurs are the same, as far as edges on this grid can tell."""
    ratios = np.hypot(widths, 0.5) / np.hypot(given, 0.5)
    return bool(np.abs(np.log(ratios)).max() < np.log(AGREEMENT))


def _simplest(widths: tuple[float, ...], picture: Picture) -> tuple[float, ...]:
    """The given widths, or else a round Gaussian, where the fitted ones agree with that."""
    if picture.widths is not None and agree(widths, picture.widths):
        return picture.widths
    alike = in_voxels(float(np.mean(np.multiply(widths, picture.sides))), picture.sides)
    return alike if picture.psf is None and agree(widths, alike) else widths


def _first_look(
    picture: Picture,
    image: torch.Tensor,
    measured: torch.Tensor | None,
    marked: torch.Tensor | None,
    units: Units,
    known: Appearance | None,
) -> tuple[Appearance, torch.Tensor | None]:
    """The appearance to start from, and the image's glow."""
    if known is not None:
        scale = known.start.glow
        return known, None if scale is None else glow(
            image, measured, [scale * edge for edge in known.start.edges]
        )
    law = picture.law or estimate_noise(picture.image, picture.measured)
    white = law.at(units.origin + units.scale) / units.scale
    glows = marked is None and not picture.held
    start, background = choose_start(
        image, measured, picture.sides, white, picture.phases, blur=picture.widths, glows=glows
    )
    if marked is not None:
        soft = softened(image, in_voxels(start.smoothing, picture.sides))
        start = given_start(start, soft, marked, measured)
    extent = float(np.prod(np.multiply(image.shape, picture.sides)) ** (1 / image.ndim))
    widths = picture.widths or start.edges
    broad = max(extent / 8, 8 * float(np.multiply(start.edges, picture.sides).min()))
    return Appearance(units, start, start.values, widths, broad, white), background


def _as_marked(functions: torch.Tensor, inside: torch.Tensor, *, halved: bool) -> torch.Tensor:
    """Functions with the user's signs. Objects that end at half their height may be smaller."""
    if halved:
        return torch.where(inside, functions, -functions.abs() - 1e-3)
    soft = torch.stack([softened(each.float() - 0.5, (0.6,) * each.ndim) for each in inside])
    return torch.where(inside, soft.clamp(min=0.01), soft.clamp(max=-0.01))


def _rounds(
    cut: WienerCut,
    picture: Picture,
    seeds: torch.Tensor | None,
    clipped: torch.Tensor | None,
    *,
    learn: bool,
) -> Job[None]:
    held = {phase: cut.appearance.units.inside(value) for phase, value in picture.held.items()}
    # A clipped edge looks sharper than it is. So a given width stands, and a fitted one is widened
    # and then rests while the top is filled in.
    resting = range(0)
    if clipped is not None:
        resting = range(2, 4) if picture.widths is None else range(1, MOST_ROUNDS + 1)
    for done in range(1, MOST_ROUNDS + 1):
        before = cut.appearance
        if clipped is not None and done > 1:
            cut.unclip(clipped, widen=learn and done == resting.start)
        cut.advance(learn=learn, widths=learn and done not in resting, held=held)
        if seeds is not None:
            _keep_objects(cut.functions[0], seeds)
        yield Progress(STAGE, done / MOST_ROUNDS)
        after = cut.appearance
        changes = np.divide(*(np.add((*a.widths, a.contrast), 1e-6) for a in (after, before)))
        # Unequal objects start at half their height, and do not need the common contrast.
        local = after.start.unequal and seeds is None and clipped is None
        if (
            done >= FEWEST_ROUNDS
            and done not in resting
            and (local or np.abs(changes - 1).max() < SETTLED)
        ):
            break


def _keep_objects(function: torch.Tensor, seeds: torch.Tensor) -> None:
    """Give the rarer phase the objects of `seeds`, no more and no fewer. Works in place."""
    sign = 1 if float((seeds > 0).float().mean()) <= 0.5 else -1
    now, chosen = function * sign > 0, seeds * sign > 0
    function[now & ~touching(now, chosen)] = -sign * 0.25
    lost = chosen & ~touching(chosen, now)
    function[lost] = sign * 0.25
