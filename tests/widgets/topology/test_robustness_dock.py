import numpy as np

from napari_edgerefine.widgets.refine.dock import find_dock
from napari_edgerefine.widgets.topology.robustness_dock import RobustnessDock, Trials


def test_a_well_measured_disc_survives_every_run(viewer, ready, disc, wait):
    dock = RobustnessDock(viewer)
    viewer.window.add_dock_widget(dock)
    dock.form.set_value(Trials(count=2))
    dock.run_button.click()
    assert wait(dock.worker).startswith("The 2 runs disagree on")
    agreement, objects = viewer.layers["agreement"], viewer.layers["robust objects"]
    assert agreement.data[15, 17] == 1
    np.testing.assert_array_equal(agreement.extent.world, viewer.layers["smooth"].extent.world)
    assert ((objects.data > 0) == (disc.truth > 0.5)).mean() > 0.95
    assert "Objects (β0): 1 in every run" in dock.numbers.text()
    assert [dock.table.item(0, column).text() for column in (0, 2)] == ["1", "100%"]
    dock.table.cellClicked.emit(0, 0)
    assert objects.visible


def test_without_a_problem_the_main_dock_opens(viewer):
    dock = RobustnessDock(viewer)
    viewer.window.add_dock_widget(dock)
    dock.run_button.click()
    assert "Refine edges first" in dock.worker.message
    assert find_dock(viewer) is not None
