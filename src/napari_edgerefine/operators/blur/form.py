"""The form for blurred images: a measured, Gaussian or computed PSF."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from napari_edgerefine import units
from napari_edgerefine.arrays import Array, Shape, field_shape, voxel_spacing
from napari_edgerefine.errors import InputError
from napari_edgerefine.operators.base import Operator
from napari_edgerefine.operators.blur import haze, optics
from napari_edgerefine.operators.blur.operator import Blur, Boundary
from napari_edgerefine.operators.physics import Attachment, Physics, Preset, Setting
from napari_edgerefine.options import option

# In wavelengths over NA: the most of a computed PSF that is kept to either side.
_WIDEST = 60


@dataclass(frozen=True)
class BlurPhysics(Physics):
    key = "blur"
    title = "Blur (any image)"
    attachments = (
        Attachment("psf", "PSF", "image", "An image of a point; needed for a measured PSF only."),
    )
    data_on_grid = True
    data_kind = "field"

    psf: Literal["auto", "measured", "gaussian", "widefield", "confocal"] = option(
        "auto",
        "Where the point-spread function comes from. Auto fits a Gaussian to the edges, unless "
        "there is a PSF image.",
        label="PSF type",
    )
    sigma: float = option(
        1.5,
        "Gaussian PSF: σ along x and y, in the unit of the voxel size.",
        label="σ",
        minimum=0,
        width_along=-1,
    )
    sigma_z: float | None = option(
        None,
        "Gaussian PSF: σ along z; the same as σ if not set.",
        label="σ along z",
        minimum=0,
        width_along=-3,
    )
    na: float = option(
        1.4, "Computed PSF: the objective's numerical aperture.", label="NA", minimum=0, maximum=2
    )
    wavelength: float = option(
        520.0,
        "Computed PSF: the emission wavelength in nanometres.",
        label="Emission (nm)",
        minimum=100,
        maximum=20_000,
    )
    index: float = option(
        1.515,
        "Computed PSF: the immersion medium's refractive index (air 1, water 1.33, oil 1.515).",
        label="Refractive index",
        minimum=1,
        maximum=4,
    )
    excitation: float | None = option(
        None,
        "Confocal PSF: the excitation wavelength in nanometres; as the emission if not set.",
        label="Excitation (nm)",
        minimum=100,
        maximum=20_000,
        rare=True,
    )
    pinhole: float = option(
        1.0,
        "Confocal PSF: the pinhole's diameter in Airy units.",
        label="Pinhole (AU)",
        minimum=0,
        maximum=20,
        rare=True,
    )
    boundary: Literal["auto", "reflect", "zero"] = option(
        "auto",
        "Beyond its border the object goes on (reflect) or is dark (zero). Auto reflects, but lets "
        "a widefield stack's light leave along the axes whose ends cut through no object.",
        rare=True,
    )
    repair_psf: bool = option(
        True, "Measured PSF: remove its background and recentre it.", label="Repair PSF", rare=True
    )
    #: What a widefield stack shows of its surroundings, once that is `settled`.
    dark_axes: str | None = None
    dark_level: float = 0.0

    def unused(self) -> frozenset[str]:
        lens = {"na", "wavelength", "index"}
        needs = {
            "auto": {"attachment:psf"},
            "measured": {"attachment:psf", "repair_psf"},
            "gaussian": {"sigma", "sigma_z"},
            "widefield": lens,
            "confocal": lens | {"excitation", "pinhole"},
        }
        return frozenset().union(*needs.values()) - needs[self.psf]

    def preset(self) -> Preset:
        return Preset("auto")

    def settled(self, setting: Setting) -> tuple[Self, tuple[str, ...]]:
        stack = self.psf == "widefield" and len(setting.data.shape) == 3
        if not stack or self.boundary == "zero" or self.dark_axes is not None:
            return self, ()
        axes = haze.dark_axes(setting.data) if self.boundary == "auto" else ""
        notes = (f"All beyond the stack was taken as dark along {', '.join(axes)}.",)
        form = replace(self, dark_axes=axes, dark_level=haze.dark_level(setting.data))
        return form, notes if axes else ()

    def build(self, setting: Setting) -> Operator:
        shape = field_shape(setting.data.shape)
        if self.psf == "measured" or (self.psf == "auto" and "psf" in setting.attachments):
            return self._measured(shape, setting)
        if self.psf == "auto":
            return Blur.gaussian(shape, "auto", setting.spacing, self._boundary)
        if self.psf == "gaussian":
            depth = self.sigma if self.sigma_z is None else self.sigma_z
            sigmas = (depth, self.sigma, self.sigma)[-len(shape) :]
            return Blur.gaussian(shape, sigmas, setting.spacing, self._boundary)
        spacing = _spacing_in_nanometres(setting, len(shape))
        form, found = self.settled(setting)
        boundaries: list[Boundary] = [
            "zero" if axis in (form.dark_axes or "") else self._boundary
            for axis in "zyx"[-len(shape) :]
        ]
        kernel = self._computed(shape, spacing, mirrored=boundaries[0] == "reflect")
        blur = Blur(shape, kernel, tuple(boundaries), spacing=setting.spacing, repair=False)
        blur.notes = (
            f"The PSF is that of an ideal {self.psf} microscope: NA {self.na:g}, "
            f"{self.wavelength:g} nm, refractive index {self.index:g}.",
            *found,
        )
        blur.dark_level = form.dark_level
        return blur

    @property
    def _boundary(self) -> Boundary:
        return "reflect" if self.boundary == "auto" else self.boundary

    def _measured(self, shape: Shape, setting: Setting) -> Blur:
        if "psf" not in setting.attachments:
            raise InputError(
                "A measured PSF needs a PSF image. Pick one, or set the PSF type to auto, "
                "gaussian, widefield or confocal."
            )
        own = setting.attachment_spacings.get("psf")
        trusted = own is None or _comparable(voxel_spacing(setting.spacing, len(shape)), own)
        blur = Blur(
            shape,
            setting.attachments["psf"],
            self._boundary,
            spacing=setting.spacing,
            psf_spacing=own if trusted else None,
            repair=self.repair_psf,
        )
        if not trusted:
            blur.notes += (
                "Only one of image and PSF has a voxel size, so they are taken to share it.",
            )
        return blur

    def _computed(self, shape: Shape, spacing: tuple[float, ...], *, mirrored: bool) -> Array:
        if not 0 < self.na < self.index:
            raise InputError(
                f"The NA is {self.na}; it must lie between 0 and the index, {self.index}."
            )
        resolution = self.wavelength / self.na
        focal_depth = self.wavelength / (self.index - math.sqrt(self.index**2 - self.na**2))
        if self.psf == "confocal":
            depth, radius = 5 * focal_depth, (4 + self.pinhole) * resolution
        else:
            # Light from out of focus spreads over a cone, and never fades from a plane's sum.
            # So beyond half the stack's depth, mirror images would add each source's haze again.
            planes = shape[0] / (2 if mirrored else 1)
            depth = min(planes * spacing[0], 30 * focal_depth) if len(shape) == 3 else 0.0
            cone = depth * math.tan(math.asin(self.na / self.index))
            radius = min(cone + 12 * resolution, _WIDEST * resolution)
        extents = np.array((depth, radius, radius)[-len(shape) :])
        reaches = np.minimum(extents / spacing, np.array(shape) - 1)
        taps = [2 * int(reach) + 1 for reach in reaches]
        lens = {"na": self.na, "wavelength": self.wavelength, "index": self.index}
        if self.psf == "widefield":
            return optics.widefield_psf(taps, spacing, **lens)
        return optics.confocal_psf(
            taps, spacing, excitation=self.excitation, pinhole=self.pinhole, **lens
        )


def _spacing_in_nanometres(setting: Setting, ndim: int) -> tuple[float, ...]:
    if setting.spacing is None or not units.is_length(setting.unit):
        raise InputError(
            "A computed PSF needs the voxel size and its unit (nm, µm or mm), but the unit is "
            f"{setting.unit or 'not set'}. Set the image's scale and unit."
        )
    return units.converted(voxel_spacing(setting.spacing, ndim), setting.unit, "nm")


def _comparable(spacing: tuple[float, ...], psf_spacing: tuple[float, ...]) -> bool:
    """A scale of 1 mostly means that nobody set it, unless the other one looks like binning."""
    if {1.0} not in (set(spacing), set(psf_spacing)):
        return True
    return {*spacing, *psf_spacing} <= {0.25, 0.5, 1.0, 2.0, 3.0, 4.0}
