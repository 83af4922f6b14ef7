"""The local Wiener cut, which fits outlines, blur, shading and noise in turns.

The image is taken for `offset + gain · (psf ∗ x) + noise`, where `x` is a drawing of crisp phases
from 0 to 1, offset and gain are smooth fields, and the noise has a spectrum that takes in the
phases' texture. Given a drawing, the rest follows by least squares. Given the rest, the Wiener
filter for the drawing's own spectrum estimates `x`, and the next drawing is that estimate cut
halfway between the phases. A linear estimate cannot turn a grey shade into a halftone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_edgerefine.deferred import torch
from napari_edgerefine.fitting.grids import VOXEL_RAMP, slope, smoothstep
from napari_edgerefine.imaging import plateaus
from napari_edgerefine.imaging.appearance import Appearance
from napari_edgerefine.imaging.clipping import unclipped
from napari_edgerefine.imaging.filters import sample
from napari_edgerefine.imaging.shading import Shading
from napari_edgerefine.imaging.specks import without_debris, without_specks
from napari_edgerefine.imaging.spectra import WAVENUMBERS, Spectra
from napari_edgerefine.imaging.widths import BlurFamily

#: In radians per width of the blur: texture in longer waves than this is not damped, which would
#: shift every grey shade towards the mean, and with it the cut.
KNEE = 1.3
#: The share by which a blur is wider than it looks, if all of the top phase is saturated.
WIDENING = 0.7
#: The share of the filter's shrinkage that is undone. Noise, which favours the rarer phase, undoes
#: the rest.
UNSHRINKING = 0.75


class WienerCut:
    """One image between rounds.

    `functions` are positive above each interface. `levelled` is the image without its `shading`,
    `estimate` its Wiener estimate, and `predicted` the blurred drawing that it was compared with.
    """

    def __init__(
        self,
        image: torch.Tensor,
        measured: torch.Tensor | None,
        spectra: Spectra,
        blurs: BlurFamily,
        appearance: Appearance,
        functions: torch.Tensor,
    ) -> None:
        self.image, self.measured, self.spectra, self._blurs = image, measured, spectra, blurs
        self.appearance, self.functions, self._read = appearance, functions, image
        self.shading = Shading(image.new_zeros(()), image.new_ones(()))
        self._modes = spectra.analyse(image)
        # The covariance of the image's noise with the function that was cut.
        smoothing = np.exp(-0.5 * (appearance.start.smoothing * WAVENUMBERS) ** 2)
        self._leak = spectra.spread(smoothing * appearance.white**2 + 1e-30)

    def advance(self, *, learn: bool, widths: bool, held: dict[int, float]) -> None:
        """One round. It may `learn` the appearance, its `widths` too, but not the `held` values."""
        spectra, look = self.spectra, self.appearance
        shares, response = shares_above(self.functions)
        self.functions = self.levelled = self.estimate = self.predicted = shares.new_empty(0)
        above = [spectra.analyse(share) for share in shares]
        rim = (shares[0] * (1 - shares[0])) if len(above) == 1 and not look.start.unequal else None
        del shares
        if widths:
            look = self._with_widths(_mixed(above, look.steps), response / len(above))
        del self._leak, self._modes
        transfer = self._blurs.transfer(look.widths)
        blurred = [spectra.synthesise(modes * transfer) for modes in above]
        if learn:
            look = replace(look, values=self._values(blurred, held))
        drawing, self.predicted = _mixed(above, look.steps), _mixed(blurred, look.steps)
        del above
        trust = self._level(look, blurred, held, learn=learn)
        self._modes = spectra.analyse(self.levelled)
        if learn:
            look = self._with_spectra(replace(look, shading=trust), drawing, transfer, blurred[0])
        self.appearance = look
        del blurred
        self.estimate = self._filtered(transfer, drawing, rim)
        del transfer, drawing, rim
        self.functions = self._cut()

    def unclip(self, clipped: torch.Tensor, *, widen: bool) -> None:
        """Fill in the saturated voxels from the last round's drawing."""
        look = self.appearance
        if widen:
            share = min(float(clipped.sum() / (self.functions[-1] > 0).sum().clamp(min=1)), 1.0)
            wider = tuple(width * (1 + WIDENING * share) for width in look.widths)
            self.appearance = replace(look, widths=wider)
        ground = self.shading.offset * look.contrast + look.values[0]
        self.image = unclipped(self._read, clipped, self.predicted, ground, self.appearance.widths)

    def _with_widths(self, drawing: torch.Tensor, response: float) -> Appearance:
        look = self.appearance
        # The drawing has followed the noise a little, which would pass for sharpness.
        products = self._leak.mul_(-response).addcmul_(self._modes, drawing)
        found = self._blurs.fit(products, drawing, look.widths)
        found = tuple(np.minimum(found, look.start.widest_blur(self.spectra.sides)).tolist())
        return replace(look, widths=found)

    def _level(
        self, look: Appearance, blurred: list[torch.Tensor], held: dict[int, float], *, learn: bool
    ) -> tuple[float, float]:
        """Refit the shading and remove it. Returns how far it is trusted."""
        even = (self.image - look.values[0]).div_(look.contrast)
        outer = {0: 1 - blurred[0], len(blurred): blurred[-1]}
        shares = [None if phase in held else share for phase, share in outer.items()]
        self.shading, trust = self.shading.refitted(
            even, self.predicted, shares, self.measured, look, self.spectra.sides, learn=learn
        )
        self.levelled = even.sub_(self.shading.offset).div_(self.shading.gain)
        if self.measured is not None:
            self.levelled = torch.where(self.measured, self.levelled, self.predicted)
        return trust

    def _values(self, blurred: list[torch.Tensor], held: dict[int, float]) -> tuple[float, ...]:
        """The least-squares values, unless they would leave two phases without contrast."""
        columns = [sample(each, self.measured) for each in (self.image, *blurred)]
        data, *above = torch.stack(columns).double().cpu().numpy()
        shares = -np.diff([np.ones_like(data), *above, np.zeros_like(data)], axis=0)
        values = np.array([held.get(n, value) for n, value in enumerate(self.appearance.values)])
        free = [phase for phase in range(len(values)) if phase not in held]
        own = shares[free]
        left = data - np.einsum("p,pv->v", values, shares)
        normal, pulled = np.einsum("pv,qv->pq", own, own), np.einsum("pv,v->p", own, left)
        values[free] += np.linalg.lstsq(normal, pulled, rcond=1e-9)[0]
        sound = np.diff(values).min() > 0.02 * self.appearance.contrast
        return tuple(values.tolist()) if sound else self.appearance.values

    def _with_spectra(
        self, look: Appearance, drawing: torch.Tensor, transfer: torch.Tensor, blurred: torch.Tensor
    ) -> Appearance:
        """The spectra as they are near the edges, however little of the field those take up."""
        near = sample(blurred, self.measured)
        near = (near * (1 - near)).clamp_(0, 0.02).add_(1e-9)
        share = float(near.mean()) / 0.02
        squares = sample(self.levelled, self.measured) - sample(self.predicted, self.measured)
        squares.square_().add_(1e-12)
        # Where nothing was measured, there is no residual and the drawing is a smooth guess.
        seen = 1.0 if self.measured is None else float(self.measured.float().mean())
        noise = self.spectra.power(torch.addcmul(self._modes, transfer, drawing, value=-1)) / seen
        noise *= float(near @ squares / (near.mean() * squares.sum()))
        noise = noise.clip(max(look.white / look.contrast, 1e-3) ** 2)
        signal = self.spectra.power(drawing) / (share * seen)
        return replace(look, noise=tuple(noise.tolist()), signal=tuple(signal.tolist()))

    def _filtered(
        self, transfer: torch.Tensor, drawing: torch.Tensor, rim: torch.Tensor | None
    ) -> torch.Tensor:
        look = self.appearance
        noise = np.array(look.noise)
        noise = noise.clip(max=noise[KNEE / max(min(look.widths), KNEE) <= WAVENUMBERS].max())
        gains = self.spectra.spread(noise / look.signal).addcmul_(transfer, transfer)
        torch.div(transfer, gains, out=gains)
        gains.view(-1)[0] = 1.0
        estimate = self.spectra.synthesise(gains * self._modes)
        # The filter shrinks small round objects, which would then seem brighter and shrink further.
        # So the cut is moved towards the level that leaves the drawing's own outlines in place.
        if rim is not None and (area := float(rim.sum())):
            level = (
                float(self.spectra.analyse(rim).mul_(gains).mul_(transfer).mul_(drawing).sum())
                / area
            )
            estimate += UNSHRINKING * (0.5 - level)
        self._leak = gains.mul_((look.white / look.contrast) ** 2)
        return estimate

    def _cut(self) -> torch.Tensor:
        look = self.appearance
        cuts = [(low + high) / 2 for low, high in pairwise(look.steps)]
        edges = [max(0.7 * width, 0.8) for width in look.widths]
        functions = plateaus.level_functions(self.estimate, look.steps, cuts, edges)
        for function in functions:
            without_specks(function, look.widths, self.measured)
        if look.start.unequal and not look.start.marked:
            without_debris(functions[0], self.levelled * self.shading.gain)
        return functions


def shares_above(functions: torch.Tensor) -> tuple[torch.Tensor, float]:
    """Each voxel's share above each interface, and their mean derivative by the functions."""
    ramps = slope(functions, (1.0,) * (functions.ndim - 1)).mul_(VOXEL_RAMP).add_(1e-6)
    shares, bands = smoothstep(functions / ramps)
    response = 6 * len(shares) * float(bands.div_(ramps.clamp_(min=0.01)).mean())
    return shares if len(shares) == 1 else shares.cummin(0).values, response


def _mixed(above: Sequence[torch.Tensor], steps: Sequence[float]) -> torch.Tensor:
    if len(above) == 1:
        return above[0]
    return torch.stack([s * rise for s, rise in zip(above, np.diff(steps), strict=True)]).sum(0)
