from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

#: Id: centre, radius and brightness. 40 and 41 touch.
CELLS = {
    3: ((16.3, 17.6), 9.2, 1.0),
    12: ((18.4, 52.2), 7.4, 0.3),
    40: ((50.2, 20.5), 9.0, 0.8),
    41: ((52.6, 36.1), 8.5, 0.7),
    70000: ((48.1, 64.8), 8.1, 1.6),
}


@pytest.fixture(scope="session")
def cells():
    """Discs of unequal brightness, with labels that are a pixel or two off."""
    y, x = (np.indices((70 * 4, 84 * 4)) + 0.5) / 4 - 0.5
    depths = np.stack([r - np.hypot(y - cy, x - cx) for (cy, cx), r, _ in CELLS.values()])
    fine = np.where(depths.max(0) > 0, depths.argmax(0) + 1, 0)
    values = np.array([0, *(cell[2] for cell in CELLS.values())])
    field = values[fine].reshape(70, 4, 84, 4).mean((1, 3))
    noise = np.random.default_rng(0).normal(0, 0.02, field.shape)
    ids = np.array([0, *CELLS])
    wrong = (depths + np.reshape([1.5, -1.2, 1, 1, -1], (-1, 1, 1)))[:, 5::4, 1::4]
    rough = np.pad(np.where(wrong.max(0) > 0, ids[wrong.argmax(0) + 1], 0), ((0, 1), (0, 0)))
    return SimpleNamespace(
        field=field,
        image=ndimage.gaussian_filter(field, 1.3) + noise + 0.1,
        rough=rough,
        areas=np.bincount(fine.ravel())[1:] / 16,
        ids=list(CELLS),
    )
