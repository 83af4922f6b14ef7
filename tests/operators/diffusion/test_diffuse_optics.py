import numpy as np
import pytest

from napari_edgerefine import InputError
from napari_edgerefine.operators import DiffuseOptics, DiffuseOpticsPhysics, Setting

EXTENT = np.array([24.0, 48.0, 48.0])
DISTANCES = np.array([8.0, 12.0, 16.0])


def half_space(absorption, scattering=0.5, mismatch=3.2507):
    """The exact Robin solution: a mirror source, and a line of images that decays over 2AD."""
    diffusion, depth = 1 / (3 * scattering), 1 / scattering
    decay, reach = np.sqrt(absorption / diffusion), 2 * mismatch * diffusion

    def green(z):
        r = np.hypot(DISTANCES[:, None], z)
        return np.exp(-decay * r) / (4 * np.pi * diffusion * r)

    nodes, weights = np.polynomial.laguerre.laggauss(40)
    return 2 * (green(depth)[:, 0] - green(depth + reach * nodes) @ weights) / (2 * mismatch)


def slab(step, **settings):
    sources = np.array([[0.0, 24.0, 16.0]])
    detectors = sources + np.outer(DISTANCES, [0, 0, 1])
    shape = np.rint(EXTENT / step).astype(int)
    return DiffuseOptics(
        shape, sources - step / 2, detectors - step / 2, spacing=step, scattering=0.5, **settings
    )


def test_it_converges_to_the_half_space_solution_at_second_order():
    errors = []
    for step in (1.0, 0.5):
        operator = slab(step)  # Built for another absorption, so the solver has to iterate.
        readings = operator(np.full(operator.shape, 0.03))[0]
        errors.append(np.abs(readings / half_space(0.03) - 1).max())
    assert errors[1] < 0.01
    assert errors[0] > 3.5 * errors[1]


def test_relative_data_are_divided_by_the_uniform_slab():
    field = np.random.default_rng(0).uniform(0.005, 0.05, (6, 12, 12))
    absolute, relative = slab(4.0), slab(4.0, relative=True)
    wanted = absolute(field) / absolute(np.full(field.shape, 0.01))
    np.testing.assert_allclose(relative(field), wanted, rtol=1e-5)


def test_probes_work_alike_on_every_face():
    field = np.random.default_rng(1).uniform(0.005, 0.05, (5, 6, 7))
    source, detectors = np.array([[-1.0, 4, 5]]), np.array([[9.0, 3, 8], [4, 11, 2], [3, 6, -1]])
    first = DiffuseOptics(field.shape, source, detectors, spacing=2, detector_size=1.5)
    turned = [(np.array([8, 0, 0]) + [-1, 1, 1] * at)[:, ::-1] for at in (source, detectors)]
    second = DiffuseOptics(field.shape[::-1], *turned, spacing=2, detector_size=1.5)
    np.testing.assert_allclose(second(field[::-1].T), first(field), rtol=1e-4)


def test_no_more_light_leaves_than_enters():
    """Without absorption, detectors that tile all six faces collect the source's power."""
    cells = np.indices((4, 4, 4)).reshape(3, -1).T.astype(float)
    faces = [
        cells[cells[:, axis] == end] + (end / 3 - 0.5) * np.eye(3)[axis]
        for axis in range(3)
        for end in (0, 3)
    ]
    operator = DiffuseOptics((4, 4, 4), [[-0.5, 1.2, 2]], np.concatenate(faces), absorption=0)
    assert operator(np.zeros((4, 4, 4))).sum() == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize(
    ("attachments", "message"),
    [
        ({"sources": np.zeros((3, 3))}, "3 sources, but the data"),
        ({"sources": np.zeros((4, 2))}, r"rows of \(z, y, x\)"),
        ({"sources": np.full((4, 3), 500.0)}, "not on the slab's surface"),
        ({"detectors": np.full((9, 3), 4.0)}, "not on the slab's surface"),
    ],
)
def test_bad_positions_are_named(attachments, message):
    with pytest.raises(InputError, match=message):
        DiffuseOpticsPhysics().build(Setting(np.ones((4, 9)), (9, 9, 9), attachments=attachments))
