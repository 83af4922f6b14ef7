"""Whether the phases of an image are uniform and its noise white."""

from __future__ import annotations

import math

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import slope
from napari_edgerefine.imaging.cut import WienerCut
from napari_edgerefine.imaging.filters import centre_and_scatter, local_maximum, sample, softened
from napari_edgerefine.imaging.start import THIN

#: As shares of the contrast: texture, and correlated noise between neighbours, that are too faint
#: to draw as a halftone. Errors of the cut itself leave nearly as much.
FAINT_TEXTURE, FAINT_NOISE = 0.022, 0.004
#: Neighbours differ this many times as much as white noise would make them, if it is correlated.
CORRELATED = 1.25
#: In contrasts per width of the blur: flatter voxels are a phase's interior.
_FLAT = 0.03


def texture(
    cut: WienerCut, trusted: torch.Tensor | None, *, blind: bool
) -> tuple[tuple[float, ...], bool]:
    """Each phase's scatter over the contrast, and whether all of that is white noise.

    If the blur was fitted `blind`, a phase that is too thin to show its interior is not uniform.
    """
    look = cut.appearance
    widths = tuple(max(width, 1.0) for width in look.widths)
    inner = slope(cut.predicted, widths) < _FLAT
    if trusted is not None:
        inner &= ~local_maximum(~trusted, [2.5 * width for width in widths])
    left = cut.shading.applied(cut.levelled).sub_(cut.predicted)
    cover = softened(inner.float(), widths).clamp_(min=0.5)
    broad = softened(left * inner, widths).div_(cover)
    axis = left.ndim - 1
    first = left.diff(dim=axis, prepend=left.narrow(axis, 0, 1))
    third = first.roll(1, axis).add_(first.roll(-1, axis)).sub_(first, alpha=2)
    passed = math.prod(2 * math.sqrt(math.pi) * width for width in widths) ** -0.5
    fields = [sample(each) for each in (cut.predicted, inner, left, broad, first, third)]
    scatter, uniform = [], not look.start.unequal and look.start.glow is None
    for step in look.steps:
        members = fields[1] & ((fields[0] - step).abs() < 0.1)
        own = int(((fields[0] - step).abs() < 0.5 / (len(look.steps) - 1)).sum())
        if int(members.sum()) < max(30, THIN * own):
            scatter.append(float(fields[2][(fields[0] - step).abs().argsort()[:300]].std()))
            uniform &= not blind
            continue
        whole, slow, near, nearest = (float(each[members].std()) for each in fields[2:])
        if 0 < step < 1:  # Where the others meet, the cut may have left a sheath of this phase.
            slow = centre_and_scatter(fields[3][members])[1]
        near, white = near / math.sqrt(2), nearest / math.sqrt(20)
        chance = 1 + 3 / (passed * math.sqrt(2 * float(members.float().mean()) * left.numel()))
        uniform &= slow < math.hypot(FAINT_TEXTURE, 1.15 * chance * passed * white)
        uniform &= near < math.hypot(FAINT_NOISE, CORRELATED * white)
        scatter.append(whole)
    return tuple(scatter), bool(uniform)
