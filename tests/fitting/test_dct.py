import math

import numpy as np
import pytest
import torch
from scipy import fft

from napari_edgerefine.fitting.dct import DCT


@pytest.mark.parametrize("share", [0.3, 0.5, 0.502, 0.8, 1.0])
@pytest.mark.parametrize("shape", [(20, 31), (400, 405), (809, 9), (3, 250, 12), (252, 4, 5)])
def test_the_series_is_scipys_cosine_transform_cut_short(shape, share):
    fields = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    cosines = DCT(shape, (1.0,) * len(shape), share * math.pi, torch.device("cpu"))
    axes, kept = range(1, fields.ndim), cosines.squared_wavenumbers.shape
    expected = fft.dctn(fields, axes=axes, norm="ortho")[(..., *map(slice, kept))]
    modes = cosines.analyse(torch.from_numpy(fields))
    np.testing.assert_allclose(modes, expected, atol=2e-5)
    smooth = cosines.synthesise(modes.requires_grad_())
    np.testing.assert_allclose(
        smooth.detach(), fft.idctn(expected, s=shape, axes=axes, norm="ortho"), atol=2e-5
    )
    smooth.backward(torch.from_numpy(fields))
    np.testing.assert_allclose(modes.grad, expected, atol=2e-5)
