import numpy as np
import pytest

from napari_edgerefine.numerals import number, with_margin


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


def test_a_value_is_rounded_to_the_place_of_its_margin():
    assert with_margin(3810094.0, 85509.0) == "3810000 ± 86000"
    assert with_margin(7.001, 0.113) == "7.00 ± 0.11"
    assert with_margin(2.5e-9, 1.23e-10) == "2.5e-09 ± 1.2e-10"
    assert with_margin(7.25, np.nan) == "7.25"
