import numpy as np
import pytest
import torch

from napari_edgerefine import InputError
from napari_edgerefine.operators import Photoacoustics, PhotoacousticsPhysics, Setting

EXTENT, CENTRE, WIDTH, SPEED = np.array([3.0, 4.0, 4.0]), np.array([1.5, 2.1, 1.9]), 0.3, 1.5
SENSORS = np.array([[0, 2.0, 2.0], [0, 0.3, 3.6], [0, 0.3, 1.1], [0, 3.9, 0.4]])
TIMES = np.arange(40) * 0.1


def record(step, times=TIMES, **settings):
    shape = np.rint(EXTENT / step).astype(int)
    places = (np.moveaxis(np.indices(shape), 0, -1) + 0.5) * step
    ball = np.exp(-((places - CENTRE) ** 2).sum(axis=-1) / (2 * WIDTH**2))
    return Photoacoustics(shape, SENSORS - step / 2, times, spacing=step, **settings)(ball)


def n_wave(times, width=WIDTH):
    """The exact wave from a Gaussian ball."""
    distances = np.linalg.norm(SENSORS - CENTRE, axis=1)[:, None]
    fronts = np.stack([distances - SPEED * times, distances + SPEED * times])
    return (fronts * np.exp(-(fronts**2) / (2 * width**2))).sum(axis=0) / (2 * distances)


def test_it_converges_to_the_wave_from_a_ball():
    peak = n_wave(TIMES).max()
    coarse, fine = (np.abs(record(step) - n_wave(TIMES)).max() / peak for step in (0.5, 0.25))
    assert fine < 0.005
    assert coarse > 10 * fine


def test_a_gaussian_bandwidth_acts_like_a_wider_ball():
    width = np.hypot(WIDTH, SPEED / (2 * np.pi * 0.8))
    wanted = n_wave(TIMES, width) * (WIDTH / width) ** 3
    np.testing.assert_allclose(record(0.25, bandwidth=0.8), wanted, atol=1e-3 * wanted.max())


def test_a_band_pass_is_a_convolution_in_time():
    delays = np.arange(-200, 201) * 0.01
    kernel = np.exp(-0.5 * (2 * np.pi * 0.5 * delays) ** 2) * np.cos(2 * np.pi * delays)
    kernel /= kernel @ np.cos(2 * np.pi * delays)
    wanted = np.stack([n_wave(time - delays) @ kernel for time in TIMES], axis=1)
    found = record(0.25, bandwidth=0.5, frequency=1.0)
    np.testing.assert_allclose(found, wanted, atol=0.01 * wanted.max())


def test_nothing_echoes_in_a_long_record():
    times = np.arange(400) * 0.1
    np.testing.assert_allclose(record(0.25, times), n_wave(times), atol=0.005 * n_wave(times).max())


def test_a_lining_echoes_less_the_thicker_it_is():
    free = record(0.25, bandwidth=0.8)
    thin, thick = (
        np.abs(record(0.25, bandwidth=0.8, lining=lining) - free).max() / free.max()
        for lining in (2.0, 6.0)
    )
    assert thick < 0.02
    assert thin > 3 * thick


@pytest.mark.parametrize("lining", [None, 2.0])
def test_the_adjoint_is_the_transpose_for_scattered_sensors(lining):
    rng = np.random.default_rng(0)
    sensors = np.column_stack([np.full(7, -0.5), rng.integers(0, 3, 7), rng.uniform(0, 5, 7)])
    operator = Photoacoustics((4, 5, 6), sensors, np.arange(30) * 0.4, lining=lining)
    field, data = (torch.tensor(rng.normal(size=shape)) for shape in ((4, 5, 6), (7, 30)))
    left, right = (operator.forward(field) * data).sum(), (field * operator.adjoint(data)).sum()
    assert float(left) == pytest.approx(float(right), rel=1e-4)


@pytest.mark.parametrize(
    ("attachments", "message"),
    [
        ({"sensors": np.arange(12.0).reshape(4, 3)}, "one plane"),
        ({"times": np.arange(5.0)}, "5 times, but the data hold 10"),
        ({"times": np.arange(10.0)[::-1]}, "rising"),
        ({"times": np.arange(10.0) * 1000}, "same units"),
        ({"sensors": np.full((4, 3), 1000.0)}, "same units"),
    ],
)
def test_bad_geometry_is_named(attachments, message):
    with pytest.raises(InputError, match=message):
        PhotoacousticsPhysics().build(Setting(np.ones((4, 10)), (6, 6, 6), attachments=attachments))
