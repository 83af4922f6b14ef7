import numpy as np
import pytest
from scipy.integrate import solve_ivp

from napari_edgerefine import InputError
from napari_edgerefine.operators import Impedance, ImpedancePhysics, Setting, current_patterns


def concentric_error(size, electrodes=32):
    """A unit disc with σ = 1 + 3 (1 − (r / 0.5)²)₊², against the radial equation's solution."""

    def conductivity(radius):
        return 1 + 3 * np.clip(1 - 4 * radius**2, 0, None) ** 2

    def response(order):
        # w = σ r u′ / u obeys r w′ = σ n² − w² / σ, and the voltage per current density is 1 / w.
        def slope(r, w):
            return (conductivity(r) * order**2 - w**2 / conductivity(r)) / r

        return 1 / solve_ivp(slope, (1e-4, 1), [4.0 * order], rtol=1e-8).y[0, -1]

    patterns, width = current_patterns("trigonometric", 4, electrodes), 2 * np.pi / electrodes
    # Steps of current hold the harmonics n + kL too, each weighted by an electrode's average.
    harmonics = np.array([1, 1, 2, 2])[:, None] + electrodes * np.arange(-50, 51)
    responses = 1 / np.abs(harmonics)
    responses[:, 50] = [response(order) for order in harmonics[:, 50]]
    gains = (responses * np.sinc(harmonics / electrodes) ** 2).sum(axis=1, keepdims=True)
    operator = Impedance((size, size), patterns * width, spacing=2 / size, coverage=1.0)
    radii = np.hypot(*(np.indices((size, size)) - (size - 1) / 2)) * 2 / size
    return np.sqrt(np.mean((operator(conductivity(radii)) - gains * patterns) ** 2))


def test_a_disc_converges_to_the_radial_solution():
    coarse, fine = concentric_error(24), concentric_error(48)
    assert fine < 2e-3
    assert coarse > 2 * fine


def test_layers_in_a_rectangle_add_up_like_resistors():
    """Current enters evenly at the top and leaves at the bottom, through one electrode a face."""
    layers = np.array([1.0, 0.1, 5.0, 2.0])
    top = [(-0.25, x) for x in range(0, 4)]
    bottom = [(1.75, x) for x in range(0, 4)]
    operator = Impedance(
        (4, 4), [[0.25] * 4 + [-0.25] * 4], top + bottom, spacing=(0.5, 1), body="rectangle",
        coverage=8 / 12,
    )  # fmt: skip
    resistance = (0.5 / layers).sum() / 4
    voltages = operator(np.tile(layers[:, None], 4))
    np.testing.assert_allclose(voltages[0], np.repeat([0.5, -0.5], 4) * resistance, rtol=1e-5)


@pytest.mark.parametrize("body", ["disc", "rectangle"])
@pytest.mark.parametrize("kind", ["adjacent", "opposite"])
def test_readings_are_reciprocal(body, kind):
    currents = current_patterns(kind, 8, 8)
    field = np.random.default_rng(0).uniform(0.2, 5, (15, 20))
    transfer = Impedance(field.shape, currents, body=body, spacing=(1.0, 0.7))(field) @ currents.T
    np.testing.assert_allclose(transfer, transfer.T, atol=1e-5)


def test_default_electrodes_run_clockwise_from_the_top():
    field = np.random.default_rng(1).uniform(0.2, 5, (21, 21))
    angles = np.arange(8) * np.pi / 4
    points = 10 + 10.5 * np.stack([-np.cos(angles), np.sin(angles)], axis=1)
    currents = current_patterns("adjacent", 8, 8)
    given = Impedance(field.shape, currents, points)(field)
    np.testing.assert_allclose(given, Impedance(field.shape, currents)(field), atol=1e-3)


def test_difference_data_subtract_the_background():
    field = np.random.default_rng(2).uniform(0.2, 5, (12, 12))
    setting = Setting(np.ones((7, 8)), field.shape)
    absolute = ImpedancePhysics(conductivity=2.0).build(setting)
    difference = ImpedancePhysics(conductivity=2.0, difference=True).build(setting)
    wanted = absolute(field) - absolute(np.full(field.shape, 2.0))
    np.testing.assert_allclose(difference(field), wanted, atol=1e-6)


@pytest.mark.parametrize("shape", [(6, 6), (10, 10), (25, 25), (26, 50), (17, 12)])
def test_every_piece_of_a_disc_is_connected(shape):
    """Grid lines through the circle's own points must not leave a current in a cut-off cell."""
    voltages = Impedance(shape, current_patterns("trigonometric", 2, 64), coverage=1.0)
    assert np.abs(voltages(np.ones(shape))).max() == pytest.approx(64 / (2 * np.pi), rel=0.15)


@pytest.mark.parametrize(
    ("attachments", "data_shape", "message"),
    [
        ({}, (16, 8), "at most 7 trigonometric patterns"),
        ({"currents": np.ones((4, 8))}, (4, 8), "do not sum to zero"),
        ({"electrodes": np.zeros((5, 2))}, (4, 8), "5 electrodes, but currents for 8"),
        ({"electrodes": np.full((8, 2), 8.0)}, (4, 8), "not on the body's outline"),
    ],
)
def test_bad_geometry_is_named(attachments, data_shape, message):
    with pytest.raises(InputError, match=message):
        ImpedancePhysics().build(Setting(np.ones(data_shape), (16, 16), attachments=attachments))
