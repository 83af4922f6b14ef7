import dask.array as da
import numpy as np
import pytest
from napari.layers import Image

from napari_edgerefine.errors import InputError
from napari_edgerefine.widgets.common.layer_picker import LayerPicker
from napari_edgerefine.widgets.model.layers.choice import LayerChoice
from napari_edgerefine.widgets.model.layers.outputs import add_output
from napari_edgerefine.widgets.model.layers.selection import default_selection, parse_region
from napari_edgerefine.widgets.model.layers.snapshots import take_snapshot


@pytest.fixture
def picker(viewer):
    picker = LayerPicker(LayerChoice(viewer.layers), "The input.")
    viewer.window.add_dock_widget(picker)
    return picker


def test_the_choice_survives_renaming_and_reordering_but_not_deletion(viewer, picker):
    first, second = (viewer.add_image(np.zeros((8, 8)), name=name) for name in "ab")
    viewer.add_points(name="not an image")
    picker.choice.set_layer(second)
    second.name = "<b>|=c"
    viewer.layers.move(1, 0)
    assert (picker.choice.layer, picker.box.currentText(), picker.box.count()) == (
        second,
        "<b>|=c",
        2,
    )
    viewer.layers.remove(second)
    assert picker.choice.layer == first


def test_an_output_lies_on_the_frame_level_and_region_it_came_from(viewer, picker):
    fine = da.zeros((3, 8, 16, 16))
    affine = np.diag([1.0, 1, 2, 2, 1])
    affine[1:4, -1] = (5, 6, 7)
    layer = viewer.add_image(
        [fine, fine[:, :, ::2, ::2]],
        scale=(1, 300, 0.1, 0.1),
        translate=(0, 1, 2, 3),
        rotate=30,
        affine=affine,
        units=("s", "nm", "um", "um"),
        axis_labels="tzyx",
    )
    picker.editor.axes[0].setValue(2)
    picker.editor.level.setCurrentIndex(1)
    picker.editor.region.setText("1:5, 2:, :6")
    part = picker.choice.snapshot()
    assert part.shape == part.read().shape == (4, 6, 6)
    assert (part.spacing, part.unit) == (pytest.approx((0.3, 0.4, 0.4)), "µm")
    output = add_output(viewer, "image", part.read(), part.placement, "output")
    expected = layer.data_to_world((2, 2, 8.5, 6.5))
    np.testing.assert_allclose(output.data_to_world((0, 1, 2, 3)), expected, atol=1e-9)
    assert (output.units, output.axis_labels) == (layer.units, layer.axis_labels)
    region = (slice(1, 2), slice(2, 3), slice(3, 4))
    corner = add_output(viewer, "image", part.read()[region], part.placement.shifted(region), "c")
    np.testing.assert_allclose(corner.data_to_world((0, 0, 0, 0)), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "labels", "kept"),
    [
        ((9, 8, 8), None, (0, 1, 2)),
        ((3, 8, 8), None, (1, 2)),
        ((2, 8, 8), "zyx", (0, 1, 2)),
        ((9, 8, 8), "tyx", (1, 2)),
        ((8, 8, 9), "yxc", (0, 1)),
        ((9, 2, 8, 8), None, (0, 2, 3)),
        ((9, 9, 8, 8), None, (1, 2, 3)),
        ((9, 9, 9, 8, 8), "TZCYX", (1, 3, 4)),
    ],
)
def test_frames_and_channels_are_never_taken_for_depth(shape, labels, kept):
    layer = Image(np.zeros(shape), axis_labels=labels and tuple(labels))
    assert default_selection(layer).kept == kept


def test_rgb_gets_advice():
    with pytest.raises(InputError, match="Split RGB"):
        take_snapshot(Image(np.full((8, 8, 3), (9, 9, 0), np.uint8), rgb=True))


def test_a_snapshot_does_not_see_later_edits():
    layer = Image(np.zeros((8, 8)))
    part = take_snapshot(layer).frozen()
    layer.data[:] = 1
    assert not part.read().any()


@pytest.mark.parametrize("text", ["3", "1:2", "a:b, :", "5:2, :", "9:12, :", "::-1, :", "::0, :"])
def test_a_bad_region_is_named(text):
    with pytest.raises(InputError, match="region"):
        parse_region(text, (8, 8))


@pytest.mark.usefixtures("painted")
def test_a_layer_can_be_removed_while_its_new_data_wait_to_be_drawn(viewer, picker, qtbot):
    values = np.random.default_rng(0).random((40, 50), np.float32)
    viewer.add_image(np.ones((40, 50)), contrast_limits=(0, 1))
    for _ in range(2):
        layers = [viewer.add_image(values), viewer.add_labels((values > 0.5).astype(np.uint8))]
        qtbot.wait(50)
        for layer in layers:
            layer.data = layer.data.copy()
            viewer.layers.remove(layer)
        qtbot.wait(50)
    picture = viewer.screenshot(flash=False)
    assert picture[picture.shape[0] // 2, picture.shape[1] // 2].min() == 255
