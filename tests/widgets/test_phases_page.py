import dask.array as da
import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

from napari_edgerefine.widgets.model.layers import overlay


@pytest.fixture
def page(ready, wait):
    ready.tabs.setCurrentWidget(ready.phases_page)
    wait(ready.session.phases.reader)
    return ready.phases_page


def drag(qtbot, plot, start, stop):
    """Move a line of the histogram with the mouse."""
    left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
    move = QEvent.Type.MouseMove
    for kind, x, button, held in (
        (move, start, none, none),
        (QEvent.Type.MouseButtonPress, start, left, left),
        (move, (start + stop) / 2, none, left),
        (move, stop, none, left),
        (QEvent.Type.MouseButtonRelease, stop, left, none),
    ):
        qtbot.wait(20)
        at = plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, 1)))
        globally = QPointF(plot.mapToGlobal(at))
        event = QMouseEvent(
            kind, QPointF(at), globally, button, held, Qt.KeyboardModifier.NoModifier
        )
        QApplication.sendEvent(plot.viewport(), event)


def test_untouched_estimates_are_left_to_the_run(ready, page, qtbot):
    assert 0.3 < float(page.table.thresholds[0].text()) < 0.6
    qtbot.keyClick(page.table.values[1], Qt.Key.Key_Return)
    assert (ready.session.settings().levels, ready.session.settings().threshold) == (2, "auto")


@pytest.mark.usefixtures("painted")
def test_a_drag_moves_the_field_the_overlay_and_the_run(viewer, ready, page, disc, qtbot, wait):
    drag(qtbot, page.histogram, ready.session.phases.levels.thresholds[0], 0.3)
    (threshold,) = ready.session.settings().threshold
    assert threshold == pytest.approx(0.3, abs=0.01)
    assert float(page.table.thresholds[0].text()) == pytest.approx(threshold, rel=1e-5)
    np.testing.assert_array_equal(viewer.layers["phase overlay"].data, disc.smooth > threshold)
    assert np.count_nonzero(viewer.layers["phase overlay"].get_value((15, 17)))
    drag(qtbot, page.histogram, ready.session.phases.levels.values[1], 0.8)
    assert ready.session.settings().levels == (None, pytest.approx(0.8, abs=0.01))
    ready.run_button.click()
    wait(ready.worker)
    assert ready.session.results.run.settings.threshold == (threshold,)
    assert not viewer.layers["phase overlay"].visible


def test_fields_buttons_and_modes_reach_the_settings(viewer, ready, page, enter):
    enter(page.table.values[0], "0")
    enter(page.table.values[1], "0.9")
    page.rule_buttons["midpoint"].click()
    assert page.histogram.thresholds[0].value() == 0.45
    enter(page.volumes, "10")
    assert np.mean(viewer.layers["phase overlay"].data) == pytest.approx(0.1, abs=0.002)
    page.rule_buttons["auto"].click()
    assert (ready.session.settings().levels, ready.session.settings().threshold) == (2, "auto")
    page.count.setValue(3)
    page.table.modes[0].setCurrentText("fixed")
    page.table.modes[2].setCurrentText("free")
    settings = ready.session.settings()
    assert (settings.method.fixed_phases, settings.method.free_phases) == ((0,), (2,))
    assert settings.levels == (ready.session.phases.levels.values[0], None, None)
    assert np.max(viewer.layers["phase overlay"].data) == 2


def test_bad_phases_and_fields_are_named(viewer, ready, page, enter, wait):
    enter(page.table.thresholds[0], "7")
    assert "empty" in ready.session.phases.reader.message
    assert page.histogram.thresholds[0].value() == 7
    page.rule_buttons["auto"].click()
    for value, cause in ((1.0, "constant"), (np.nan, "NaN")):
        viewer.layers["smooth"].data = np.full((32, 32), value)
        assert cause in wait(ready.session.phases.reader)


def test_a_large_lazy_volume_gets_a_histogram_and_an_overlay(
    viewer, ready, page, wait, monkeypatch
):
    monkeypatch.setattr(overlay, "VOLUME_VOXELS", 1000)
    values = np.random.default_rng(0).random((2, 20, 16, 16))
    ready.session.sources.smooth.set_layer(
        viewer.add_image(da.from_array(values), axis_labels="tzyx")
    )
    wait(ready.session.phases.reader)
    fine, coarse = viewer.layers["phase overlay"].data
    np.testing.assert_array_equal(fine, values[:1] > ready.session.phases.levels.thresholds[0])
    assert coarse.shape == (1, 10, 8, 8)


def test_a_box_is_previewed_again_after_each_change(viewer, ready, page, disc, qtbot, wait, enter):
    def previewed():
        qtbot.waitUntil(lambda: not ready.canvas.preview.timer.isActive())
        assert "no verdict" in wait(ready.worker)
        return viewer.layers["preview"]

    page.preview_box.click()
    previewed()
    viewer.layers["preview box"].data = [np.array([[4, 10], [4, 29], [19, 29], [19, 10]])]
    preview = previewed()
    assert tuple(preview.data_to_world((0, 0))) == (4, 10)
    truth = disc.truth[4:20, 10:30]
    assert np.abs(preview.data - truth).mean() < np.abs(disc.smooth[4:20, 10:30] - truth).mean() / 2
    page.table.modes[1].setCurrentText("fixed")
    enter(page.table.values[1], "0.8")
    assert previewed().data.max() == pytest.approx(0.8, abs=0.01)
    page.preview_box.click()
    assert [layer.name for layer in viewer.layers] == ["data", "smooth", "phase overlay"]
