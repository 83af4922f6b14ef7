import numpy as np
import pytest
from scipy import sparse

from napari_edgerefine import InputError
from napari_edgerefine.operators import Matrix


@pytest.mark.parametrize("kind", [np.array, sparse.coo_matrix, sparse.csc_array, sparse.csr_array])
def test_matrix_acts_on_the_flattened_field_and_is_copied(kind):
    random = np.random.default_rng(0)
    dense, field = random.integers(0, 3, (6, 20)), random.random((4, 5))
    given = kind(dense)
    operator = Matrix((4, 5), given, data_shape=(2, 3))
    given *= 0
    np.testing.assert_allclose(operator(field), (dense @ field.ravel()).reshape(2, 3), rtol=1e-5)


def test_wrong_sizes_are_named():
    with pytest.raises(InputError, match="20 columns"):
        Matrix((4, 5), np.ones((20, 6)))
    with pytest.raises(InputError, match="6 rows"):
        Matrix((4, 5), np.ones((6, 20)), data_shape=(7,))
