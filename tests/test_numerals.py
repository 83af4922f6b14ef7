import numpy as np
import pytest

from napari_edgerefine.numerals import number


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (10130.2, 4, "10130"),
        (np.float32(65535), 3, "65535"),
        (-999.96, 4, "-1000"),
        (0.000421349, 3, "0.000421"),
        (2.5, 4, "2.5"),
        (-0.0, 4, "0"),
        (7, 4, "7"),
        (3.14e-9, 2, "3.1e-09"),
        (np.inf, 4, "inf"),
        (np.nan, 4, "nan"),
        (None, 4, ""),
    ],
)
def test_numbers_have_an_exponent_only_where_it_helps(value, digits, text):
    assert number(value, digits) == text
