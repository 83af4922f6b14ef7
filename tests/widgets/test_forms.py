from dataclasses import dataclass
from typing import Literal

import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.options import Options, option
from napari_edgerefine.widgets.common.forms import OptionsForm
from napari_edgerefine.widgets.model.choices.forms import Form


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
def form():
    return Form(Example())


@pytest.fixture
def editors(form, qtbot):
    view = OptionsForm(form)
    qtbot.addWidget(view)
    yield view.editors
    view.close()


def test_an_untouched_form_keeps_every_digit(form):
    assert form.value == Example()


def test_typed_entries_become_values(form, editors):
    editors["radius"].setText("2.5e-9")
    editors["sides"].setText("1, 2.5 3")
    editors["steps"].setText("7")
    editors["filled"].setChecked(False)
    assert form.value == Example("round", 2.5e-9, (1, 2.5, 3), 7, False)
    editors["steps"].setText("")
    assert form.value.steps is None


@pytest.mark.parametrize("text", ["", "1,5", "wide", "-1", "nan"])
def test_a_bad_entry_is_named(form, editors, text):
    editors["radius"].setText(text)
    with pytest.raises(InputError, match=r"(?i)radius"):
        _ = form.value


def test_settings_that_do_not_apply_are_hidden(form, editors):
    assert editors["sides"].isHidden()
    form.set_value(Example("square", sides=(2.0,)))
    assert not editors["sides"].isHidden()
    assert editors["radius"].isHidden()
    assert form.value == Example("square", sides=(2.0,))
