import pint
import pytest

from napari_edgerefine import units
from napari_edgerefine.errors import InputError

SPELLINGS = {
    "Å": ["\\u00C5", "\\u212B", "\u212b", "A", "Angstroms", "ångström"],
    "nm": ["Nanometres", " nm "],
    "µm": ["\\u03BCm", "\\u00B5m", "\u03bcm", "um", "Microns", "micrometers"],
    "mm": ["millimetre"],
    "in": ["inch", "inches"],
    "m": ["meters"],
}


@pytest.mark.parametrize("symbol", SPELLINGS)
def test_every_spelling_converts_as_pint_does(symbol):
    expected = pint.Quantity(1, units.long_name(symbol)).m_as("micrometer")
    for spelling in SPELLINGS[symbol]:
        assert units.symbol(spelling) == symbol
        assert units.converted([2], spelling, "µm") == pytest.approx((2 * expected,))


@pytest.mark.parametrize("unknown", ["furlong", "ms", "a.u."])
def test_an_unknown_unit_is_never_a_factor_of_one(unknown):
    with pytest.raises(InputError, match=f"{unknown}' is unknown"):
        units.converted([1], unknown, "µm")
    assert units.converted([3], unknown, unknown) == (3,)


def test_pixels_are_no_unit():
    assert {units.symbol(name) for name in ("", "Pixels", "px", "voxels", None)} == {None}
