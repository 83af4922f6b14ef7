import numpy as np
import pytest
from scipy import ndimage

from napari_edgerefine.errors import InputError
from napari_edgerefine.topology import Perturbation, betti, euler_characteristic, perturb, propose
from napari_edgerefine.topology.shapes import membranes


@pytest.mark.parametrize("shape", [(128, 128), (32, 32, 32)])
def test_each_change_does_the_same_whatever_the_others_do(shape):
    rng = np.random.default_rng(0)
    soft = ndimage.gaussian_filter(membranes(shape, rng, cell=24).astype(float), 0.6)
    given = perturb(soft, Perturbation(locality=0.9, noise=0.15, blobs=0.4))
    proposal = propose(given)
    count = len(proposal.changes)
    confidences = [change.confidence for change in proposal.changes]
    assert count > 10
    assert confidences == sorted(confidences, reverse=True)
    np.testing.assert_array_equal(proposal.probability(np.zeros(count, bool)), given)
    assert betti(proposal.base[0] > 0.5) == betti(given > 0.5)

    start = euler_characteristic(given > 0.5)
    alone = np.array([euler_characteristic(proposal.labels(one)) for one in np.eye(count) > 0])
    for _ in range(5):
        accepted = rng.random(count) < 0.5
        together = euler_characteristic(proposal.labels(accepted))
        assert together - start == (alone - start)[accepted].sum()


def test_changes_are_named_and_placed():
    given = np.zeros((60, 60), np.float32)
    given[18:23], given[45:47, 10:12] = 0.95, 0.6
    given[18:23, 28:32] = given[20, 10] = 0.3
    proposal = propose(given)
    places = {change.kind.value: change.position for change in proposal.changes}
    assert places.keys() == {"join", "fill", "removal"}
    for kind, place in {"join": (20, 30), "fill": (20, 10), "removal": (46, 11)}.items():
        np.testing.assert_allclose(places[kind], place, atol=2)
    with pytest.raises(InputError, match="each of the 3 changes"):
        proposal.labels([0, 2])
