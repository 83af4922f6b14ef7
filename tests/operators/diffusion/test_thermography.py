import numpy as np
import pytest

from napari_edgerefine import InputError
from napari_edgerefine.operators import Setting, Thermography, ThermographyPhysics

TIMES = np.linspace(0.3, 4, 12)


def cooling_error(slices):
    """A unit plate under a flash with a lateral ripple, against the cosine series."""
    columns, diffusivity = 2 * slices, 0.15
    ripple = np.cos(np.pi * (np.arange(columns) + 0.5) / columns) * np.ones((2, 1))
    shape = (slices, 2, columns)
    operator = Thermography(shape, TIMES, spacing=1 / slices, diffusivity=1.0, plateau=2 + ripple)
    rates = diffusivity * np.pi**2 * TIMES[:, None, None]
    through = 1 + 2 * sum(np.exp(-rates * order**2) for order in range(1, 20))
    wanted = through * (2 + ripple * np.exp(-rates / 4))
    return np.abs(operator(np.full(shape, diffusivity)) / wanted - 1).max()


def test_it_converges_to_the_cooling_of_a_plate_at_second_order():
    coarse, fine = cooling_error(16), cooling_error(32)
    assert fine < 3e-3
    assert coarse > 3.5 * fine


@pytest.mark.parametrize("penetration", [0.0, 0.4, 50.0])
def test_all_the_heat_stays_in_the_plate(penetration):
    field = np.random.default_rng(0).uniform(0.5, 2, (4, 3, 3))
    operator = Thermography(field.shape, [60.0], diffusivity=1, plateau=7, penetration=penetration)
    np.testing.assert_allclose(operator(field), 7, rtol=1e-3)


def test_periodic_sides_have_no_edge():
    field = np.random.default_rng(1).uniform(0.1, 2, (4, 5, 6))
    operator = Thermography(field.shape, TIMES, diffusivity=1, sides="periodic")
    shifted = operator(np.roll(field, (2, 3), (1, 2)))
    np.testing.assert_allclose(shifted, np.roll(operator(field), (2, 3), (1, 2)), rtol=1e-4)


def test_the_final_rise_is_estimated_despite_a_defect_and_dead_pixels():
    field = np.full((6, 12, 12), 0.15)
    field[2:4, 3:7, 3:7] = 0.01
    setting = Setting(np.ones((20, 12, 12)), field.shape, (0.17, 0.6, 0.6))
    frames = ThermographyPhysics(plateau=3.0).build(setting)(field)
    measured = frames.copy()
    measured[:, 0, 0] = np.nan
    operator = ThermographyPhysics().build(Setting(measured, field.shape, setting.spacing))
    np.testing.assert_allclose(operator(field), frames, rtol=1e-3)
    assert "estimated as 3" in operator.notes[0]


def test_a_flash_of_another_size_is_named():
    setting = Setting(np.ones((5, 4, 4)), (3, 4, 4), attachments={"flash": np.ones((5, 5))})
    with pytest.raises(InputError, match=r"flash has shape \(5, 5\)"):
        ThermographyPhysics().build(setting)
