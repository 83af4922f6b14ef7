from dataclasses import dataclass
from typing import Literal

import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.options import Options, option
from napari_edgerefine.widgets.common.forms import OptionsForm


@dataclass(frozen=True)
class Example(Options):
    kind: Literal["round", "square"] = option("round", "The kind.")
    radius: float = option(1 / 3, "The radius.", minimum=0)
    sides: tuple[float, ...] | None = option(None, "The sides.")
    steps: int | None = option(None, "The steps.", rare=True)
    filled: bool = option(True, "Whether it is filled.", rare=True)

    def unused(self):
        return frozenset({"sides" if self.kind == "round" else "radius"})


@pytest.fixture
def form(qtbot):
    form = OptionsForm(Example())
    qtbot.addWidget(form)
    return form


def test_an_untouched_form_keeps_every_digit(form):
    assert form.value == Example()


def test_typed_entries_become_values(form):
    form.fields["radius"].native.setText("2.5e-9")
    form.fields["sides"].native.setText("1, 2.5 3")
    form.fields["steps"].native.setText("7")
    form.fields["filled"].native.setChecked(False)
    assert form.value == Example("round", 2.5e-9, (1, 2.5, 3), 7, False)
    form.fields["steps"].native.setText("")
    assert form.value.steps is None


@pytest.mark.parametrize("text", ["", "1,5", "wide", "-1", "nan"])
def test_a_bad_entry_is_named(form, text):
    form.fields["radius"].native.setText(text)
    with pytest.raises(InputError, match=r"(?i)radius"):
        _ = form.value


def test_settings_that_do_not_apply_are_hidden(form):
    assert form.fields["sides"].native.isHidden()
    form.set_value(Example("square", sides=(2.0,)))
    assert not form.fields["sides"].native.isHidden()
    assert form.fields["radius"].native.isHidden()
    assert form.value == Example("square", sides=(2.0,))
