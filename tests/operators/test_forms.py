import numpy as np
import pytest

from napari_edgerefine import InputError, samples
from napari_edgerefine.operators import (
    Blur,
    BlurPhysics,
    FanPhysics,
    ParallelBeam,
    ParallelPhysics,
    Setting,
)

STACK, SINOGRAM = np.zeros((12, 40, 40)), np.zeros((10, 24))
FAN = {"source_origin": 100, "source_detector": 200}


def test_gaussian_form_is_in_physical_units():
    form = BlurPhysics(psf="gaussian", sigma=0.2, sigma_z=0.9)
    assert form.build(Setting(STACK, spacing=(0.3, 0.1, 0.1))).width == pytest.approx((3, 2, 2))
    assert "attachment:psf" in form.unused()
    assert "sigma" not in form.unused()


@pytest.mark.parametrize(
    ("spacing", "psf_spacing", "width"),
    [(0.2, 0.1, 2), (1.0, 0.5, 2), (2.0, 1.0, 2), (0.13, 1.0, 4), (1.0, 0.13, 4)],
)
def test_psf_follows_the_layers_scales_unless_one_was_never_set(spacing, psf_spacing, width):
    psf = {"psf": Blur.gaussian((40, 40), 4).psf}
    setting = Setting(STACK[0], None, (spacing,) * 2, None, psf, {"psf": (psf_spacing,) * 2})
    blur = BlurPhysics().build(setting)
    assert blur.width == pytest.approx((width, width), rel=0.02)
    assert blur.notes


@pytest.mark.parametrize(("size", "unit"), [(50, "nm"), (0.05, "µm"), (5e-5, "millimeter")])
def test_computed_psf_has_the_diffraction_limited_width(size, unit):
    setting = Setting(STACK, spacing=(4 * size, size, size), unit=unit)
    wide, confocal = (
        BlurPhysics(psf=kind, na=0.9, wavelength=600, pinhole=0.2).build(setting).width
        for kind in ("widefield", "confocal")
    )
    assert 50 * wide[1] == pytest.approx(0.21 * 600 / 0.9, rel=0.06)
    assert confocal[1] / wide[1] == pytest.approx(2**-0.5, rel=0.06)


@pytest.mark.parametrize(
    ("form", "attached", "last"),
    [
        (ParallelPhysics(), None, 162),
        (FanPhysics(**FAN), None, 324),
        (ParallelPhysics(first_angle=90, last_angle=-45), None, -45),
        (ParallelPhysics(first_angle=5, angle_step=-3), None, -22),
        (ParallelPhysics(last_angle=np.pi, angle_unit="radians"), None, 180),
        (ParallelPhysics(angle_unit="radians"), np.linspace(0, np.pi / 2, 10)[:, None], 90),
    ],
)
def test_angles_come_from_the_list_or_the_form(form, attached, last):
    attachments = {} if attached is None else {"angles": attached}
    scan = form.build(Setting(SINOGRAM, attachments=attachments))
    assert scan.shape == (24, 24)
    assert scan.angles_deg[-1] == pytest.approx(last)


def test_unset_centre_is_estimated_and_reported():
    field = np.pad(samples.scene("polygons", (40, 40)).truth, 16)
    data = ParallelBeam(field.shape, np.arange(30) * 6, centre=38.2)(field)
    scan = ParallelPhysics().build(Setting(data))
    assert scan.centre == pytest.approx(38.2, abs=0.1)
    assert "estimated at bin 38." in scan.notes[0]


def test_fan_pixel_defaults_to_one_demagnified_bin():
    assert FanPhysics(pitch=0.2, **FAN).build(Setting(SINOGRAM)).spacing == (0.1, 0.1)


@pytest.mark.parametrize(
    ("form", "setting", "message"),
    [
        (BlurPhysics(psf="measured"), Setting(STACK), "needs a PSF image"),
        (BlurPhysics(psf="widefield"), Setting(STACK), "voxel size"),
        (BlurPhysics(psf="confocal", index=1), Setting(STACK, None, (1,) * 3, "µm"), "NA"),
        (ParallelPhysics(last_angle=3.1), Setting(SINOGRAM), "radians"),
        (ParallelPhysics(last_angle=0), Setting(SINOGRAM), "the same"),
        (ParallelPhysics(last_angle=90, angle_step=1), Setting(SINOGRAM), "not both"),
        (ParallelPhysics(), Setting(SINOGRAM, attachments={"angles": np.arange(9)}), "9 angles"),
        (
            ParallelPhysics(),
            Setting(SINOGRAM, attachments={"angles": np.arange(24)}),
            r"transposed.*\(24, 10\)",
        ),
        (ParallelPhysics(), Setting(SINOGRAM, (24, 24), (1, 2)), "square"),
        (ParallelPhysics(), Setting(STACK, (5, 40, 40)), "one detector row"),
        (FanPhysics(), Setting(SINOGRAM), "distances"),
        (FanPhysics(**FAN), Setting(STACK), "Choose cone beam"),
    ],
)
def test_form_that_does_not_suit_the_data_is_explained(form, setting, message):
    with pytest.raises(InputError, match=message):
        form.build(setting)
