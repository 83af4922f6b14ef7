import numpy as np
import pytest
from scipy import ndimage, special
from skimage import measure

from napari_edgerefine.measures.amounts import Doubt, amounts_in
from napari_edgerefine.measures.extent import Extent, sample_outline, without_holder
from napari_edgerefine.measures.instances import objects_of
from napari_edgerefine.measures.objects import columns_of, tally
from napari_edgerefine.measures.surfaces import interfaces


def extent_of(share, region=None, outlined=False):
    share = share.astype(np.float32)
    return Extent((share > 0.5).astype("u1"), np.stack([1 - share, share]), region, outlined)


def table(share, spacing, ids=None, image=None):
    extent = extent_of(share)
    ids = objects_of(extent.labels, spacing) if ids is None else ids
    return columns_of(tally(extent, ids, share if image is None else image, spacing), spacing, None)


@pytest.mark.parametrize(
    ("radii", "spacing"),
    [
        ((3, 3, 3), (1, 1, 1)),
        ((3, 3, 3), (2, 1, 1)),
        ((8, 5, 3), (1, 1, 1)),
        ((3e-9, 2e-9, 1e-9), (5e-10, 2.5e-10, 2.5e-10)),
    ],
)
def test_an_ellipsoid_is_measured_in_physical_units(ellipsoid, radii, spacing):
    centre = np.multiply((10.2, 10.45, 6.3), spacing)
    row = table(ellipsoid((21, 22, 14), spacing, centre, radii), spacing)
    surface = 4 * np.pi * np.prod(radii) * special.elliprg(*(1 / np.square(radii)))
    assert row["volume"] / np.prod(radii) == pytest.approx([4 / 3 * np.pi], rel=3e-3)
    assert row["surface"] / surface == pytest.approx([1], rel=0.02)
    places = [row[f"centroid_{axis}"][0] for axis in "zyx"]
    np.testing.assert_allclose((places - centre) / spacing, 0, atol=0.02)
    axes = [row[f"{name}_axis"][0] for name in ("major", "middle", "minor")]
    np.testing.assert_allclose(axes, 2 * np.array(radii), rtol=0.02)


def test_an_object_on_the_border_is_closed_by_its_cut(ellipsoid):
    row = table(ellipsoid((10, 20, 20), (1, 1, 1), (-0.5, 9.3, 9.6), 7), (1, 1, 1))
    assert row["surface"] == pytest.approx([3 * np.pi * 49], rel=0.02)
    assert row["sphericity"] == pytest.approx([0.84], abs=0.02)
    assert row["touches_border"].tolist() == [True]


def test_a_wall_of_one_voxel_has_two_sides():
    wall = np.zeros((9, 20, 20))
    wall[4] = 1
    assert amounts_in(extent_of(wall), (1, 1, 1)).areas == pytest.approx((800, 800))


def test_touching_objects_both_own_their_slanted_boundary(ellipsoid):
    disc = ellipsoid((50, 50), (1, 1), (24.3, 24.3), 20)
    y, x = np.indices(disc.shape) - 24.3
    row = table(disc, (1, 1), ids=np.where(y + 0.6 * x > 0, 7, 2**31 - 1) * (disc > 0.5))
    assert row["object"].tolist() == [7, 2**31 - 1]
    assert row["perimeter"] == pytest.approx([20 * np.pi + 40] * 2, rel=0.025)
    assert row["area"].sum() == pytest.approx(disc.sum())


def test_whole_voxels_agree_with_scikit_image():
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(24, 30, 30)), 1.5)
    mask, spacing = image > 0.08, (2, 1, 1)
    names = ("area", "equivalent_diameter_area", "centroid", "intensity_mean", "intensity_max")
    theirs = measure.regionprops_table(measure.label(mask), image, names, spacing=spacing)
    ours = table(mask, spacing, image=image)
    same = ("volume", "equivalent_diameter", *(f"centroid_{axis}" for axis in "zyx"))
    for name, column in zip((*same, "mean_intensity", "max_intensity"), theirs, strict=True):
        np.testing.assert_allclose(ours[name], theirs[column], atol=1e-9)
    assert (ours["sphericity"] <= 1).all()


def test_no_objects_give_an_empty_table():
    assert {len(column) for column in table(np.zeros((5, 6)), (1, 1)).values()} == {0}


def test_the_outline_takes_in_pores_and_leaves_out_air_and_dust(ellipsoid):
    def disc(centre, radius):
        return ellipsoid((90, 90), (1, 1), centre, radius)

    core = disc((44.3, 45.1), 36) - disc((40, 30), 8) - disc((52, 58), 6) + disc((4, 4), 2)
    region = sample_outline(core > 0.5, (1, 1))
    extent = extent_of(core, region, outlined=True)
    amounts = amounts_in(extent, (1, 1))
    assert amounts.fractions[0] == pytest.approx(100 / 36**2, abs=2e-4)
    assert amounts.areas[0] == pytest.approx(2 * np.pi * 14, rel=0.01)
    assert ndimage.label(extent.members(0))[1] == 2

    core[42:47, 60:] = 0
    assert sample_outline(core > 0.5, (1, 1))[44, [60, 75, 85]].tolist() == [True, True, False]


def test_a_holder_in_the_corners_is_no_part_of_the_sample_and_a_shell_is():
    radii = np.hypot(*(np.indices((6, 40, 40))[1:] - 19.5))
    sample = np.select([radii < 12, radii < 16], [2, 1]).astype(np.uint8)
    np.testing.assert_array_equal(without_holder(sample), sample > 0)
    held = sample + (radii > 21).astype(np.uint8)
    for order in ((0, 1, 2), (1, 2, 0)):
        np.testing.assert_array_equal(
            without_holder(held.transpose(order)), (sample > 0).transpose(order)
        )
    layers = np.repeat(np.uint8([0, 2, 2, 1]), 10)[:, None].repeat(40, 1)
    np.testing.assert_array_equal(without_holder(layers), layers > 0)


def test_an_interface_lies_on_the_ball(ellipsoid):
    spacing, centre = (0.5, 0.25, 0.25), (3.1, 3.45, 2.9)
    (mesh,) = interfaces(extent_of(ellipsoid((14, 28, 24), spacing, centre, 2.2)).shares, spacing)
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices - centre, axis=1), 2.2, atol=0.07)


@pytest.mark.parametrize(("ndim", "per_diameter"), [(2, np.pi / 4), (3, 2 / 3)])
def test_the_mean_chord_of_a_ball(ellipsoid, ndim, per_diameter):
    spacing = (0.5,) * ndim
    share = ellipsoid((24,) * ndim, spacing, (5.7,) * ndim, (4,) * ndim)
    chord, margin = amounts_in(extent_of(share), spacing).mean_chord(1, ndim, Doubt(0.1, 0))
    assert chord == pytest.approx(8 * per_diameter, rel=0.02)
    assert margin == pytest.approx(1.96 * 0.1 * (4 if ndim == 3 else np.pi))
