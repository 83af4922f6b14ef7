"""The complete electrode model against series solutions, and its calibration."""

import numpy as np
import pytest
import torch

from napari_edgerefine import InputError
from napari_edgerefine.operators import Tank, current_patterns

COUNT = 16
CURRENTS = current_patterns("adjacent", COUNT, COUNT)
ANGLES = np.arange(COUNT) * 2 * np.pi / COUNT


def series(contact, radius=0.0, conductivity=1.0, terms=640):
    """Readings around a central disc, by Ritz's method on the harmonics of the wall's potential."""
    half = np.pi / COUNT / 2
    orders = np.r_[-terms:0, 1 : terms + 1, 0]
    reflected = (1 - conductivity) / (1 + conductivity) * radius ** (2.0 * np.abs(orders))
    energy = 2 * np.pi * np.abs(orders) * (1 - reflected) / (1 + reflected + (orders == 0))
    gaps = orders[None] - orders[:, None]
    products = COUNT * (gaps % COUNT == 0) * np.sinc(gaps * half / np.pi)
    means = np.exp(1j * np.outer(ANGLES, orders)) * np.sinc(orders * half / np.pi)
    coupling = means @ np.linalg.solve(contact * np.diag(energy) + products, means.conj().T)
    conductances = (np.eye(COUNT) - coupling.real) / contact
    return -np.diff(CURRENTS @ np.linalg.pinv(conductances, 1e-9), axis=1)


def disc(side, radius, centre=(0, 0)):
    y, x = (np.indices((4 * side,) * 2) + 0.5) / (2 * side) - 1
    inside = np.hypot(y - centre[0], x - centre[1]) < radius
    return inside.reshape(side, 4, side, 4).mean(axis=(1, 3))


def miss(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("contact", [0.02, 1.0])
def test_water_alone_agrees_with_the_series_on_any_grid(contact):
    assert miss(Tank(16, CURRENTS, contact=contact)(np.zeros((16, 16))), series(contact)) < 2e-3


@pytest.mark.parametrize("conductivity", [1e-5, 0.3, 4.0, 1e5])
def test_a_central_disc_agrees_with_the_series(conductivity):
    tank = Tank(128, CURRENTS, contact=0.05)
    contrast = (conductivity - 1) / max(conductivity, 1)
    assert tank.conductivity(contrast) == pytest.approx(conductivity)
    found, expected = tank(contrast * disc(128, 0.5)), series(0.05, 0.5, conductivity)
    assert miss(found, expected) < 2e-3
    assert miss(found - tank(np.zeros(tank.shape)), expected - series(0.05)) < 0.04


def test_electrodes_run_anticlockwise_from_the_top():
    tank = Tank(32, CURRENTS)
    left = tank(-disc(32, 0.15, (-0.15, -0.75))) - tank(np.zeros(tank.shape))
    assert np.diagonal(left).argmax() == 3  # Between the electrodes at 67.5° and at 90°.


def test_the_whole_jacobian_agrees_with_the_pullback():
    tank = Tank(24, CURRENTS[::2])
    field = torch.tensor(0.8 * disc(24, 0.3, (0.3, 0)) - 0.7 * disc(24, 0.3, (-0.4, 0.2))).float()
    weights = torch.randn(tank.data_shape, generator=torch.Generator().manual_seed(0))
    derivatives = tank.differentiate(field)[1](torch.arange(24 * 24))
    found = derivatives.numpy() @ (weights.numpy().ravel() @ tank.mix())
    assert miss(found, tank.linearise(field)[1](weights).numpy().ravel()) < 1e-4


def test_the_empty_tank_gives_the_parameters_and_is_fitted_to_its_noise():
    rng = np.random.default_rng(0)
    currents = np.vstack([CURRENTS, current_patterns("opposite", 8, COUNT)])
    shifts = 0.5 * np.sin(3 * ANGLES) + 0.3 * np.cos(5 * ANGLES)
    contacts = rng.uniform(0.03, 0.15, COUNT)
    true = Tank(16, currents, angles_deg=np.degrees(ANGLES) + shifts, conductance=3.0)
    clean = true.with_parameters({"contacts": tuple(contacts)})(np.zeros((16, 16)))
    empty = clean + rng.normal(0, 1e-4, clean.shape)
    empty[3], empty[:, 0] = np.nan, np.nan
    tank = Tank(16, currents, empty=empty)
    found = tank.parameters()
    assert tank.residual[np.isfinite(empty)].std() < 1.1e-4
    assert found["conductance"][0] == pytest.approx(3.0, rel=0.01)
    np.testing.assert_allclose(
        (found["angles_deg"] - np.degrees(ANGLES))[1:], shifts[1:], atol=0.15
    )
    # What all contacts share looks just like narrower electrodes.
    assert (found["contacts"] - contacts)[1:].std() < 0.1 * contacts.std()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"empty": np.ones((3, 4))}, "has shape"),
        ({"empty": -Tank(16, CURRENTS)(np.zeros((16, 16)))}, "No uniform tank"),
        ({"empty": Tank(16, CURRENTS)(-disc(16, 1.0, (0, 0.8)))}, "No uniform tank"),
        ({"coverage": 1.0}, "touch"),
        ({"differences": np.eye(COUNT)}, "sum to zero"),
        ({"angles_deg": [0, 90]}, "2 angles"),
    ],
)
def test_bad_input_is_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        Tank(16, CURRENTS, **keywords)
