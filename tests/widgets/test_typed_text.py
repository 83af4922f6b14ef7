import pytest

from napari_edgerefine import InputError, Settings
from napari_edgerefine.widgets.model.choices.typed_text import parse_value


def typed(name, text):
    return parse_value(text, Settings.model_fields[name].annotation, name)


def test_a_decimal_comma_is_never_taken_for_two_numbers():
    with pytest.raises(InputError, match="one number or two"):
        typed("spacing", "1,5")
    with pytest.raises(InputError, match="decimal point"):
        typed("noise", "1,5")
    assert typed("spacing", "1, 5") == (1, 5)
    assert typed("spacing", "2,1,1") == (2, 1, 1)
    assert typed("bounds", "0,5") == (0, 5)
