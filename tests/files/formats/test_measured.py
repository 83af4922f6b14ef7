"""Measured files, against the library of their format."""

import mrcfile
import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest
import SimpleITK
import tifffile

from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.tables import read_angles, read_times


def pillow(path):
    with PIL.Image.open(path) as picture:
        return np.squeeze([np.asarray(page) for page in PIL.ImageSequence.Iterator(picture)])


def unstamped(path):
    with pytest.warns(RuntimeWarning), mrcfile.open(path, permissive=True) as file:
        return file.data


def itk(path):
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))


FILES = {
    "formats/12bit.cropped.tif": (pillow, "YX", None, None),
    "formats/g4-multi.tiff": (lambda path: ~pillow(path), "ZYX", None, None),
    "formats/pollen.tif": (pillow, "ZYX", None, None),
    "formats/celegans.tif": (pillow, "YX", (0.04261, 0.04261), "µm"),
    "formats/cells-2z.ome.tif": (tifffile.imread, "ZYX", (1, 0.25, 0.25), "µm"),
    "formats/tiny.ome.tiff": (tifffile.imread, "CYX", None, None),
    "formats/test_still_stack.tif": (tifffile.imread, "CYX", (0.325, 0.325), "µm"),
    "formats/ExampleTifSequence.tif": (tifffile.imread, "TZYX", None, None),
    "formats/EMD-3197.map": (mrcfile.read, "ZYX", (11.4,) * 3, "Å"),
    "formats/emd_3197.map.gz": (mrcfile.read, "ZYX", (11.4,) * 3, "Å"),
    "formats/EMD-3001.map": (
        lambda path: mrcfile.read(path).transpose(2, 0, 1),
        "ZYX",
        (0.45875, 0.3925, 0.44825),
        "Å",
    ),
    "formats/head.mha": (itk, "ZYX", (1.5, 3.2, 3.2), "mm"),
    "grey/asphalt.tif": (pillow, "YX", None, None),
    "grey/electrode.tif": (lambda path: pillow(path)[..., 0], "YX", None, None),
    "grey/snow.tif": (tifffile.imread, "ZYX", None, None),
    "grey/concrete.tif": (tifffile.imread, "ZYX", None, None),
    "grey/bone": (lambda path: tifffile.imread(sorted(path.iterdir())), "ZYX", None, None),
    "tilt_series/HAADF.ali": (unstamped, "ZYX", (33.6,) * 3, "Å"),
}


@pytest.mark.parametrize("name", FILES)
def test_values_axes_and_voxel_size(shared, name):
    reference, axes, spacing, unit = FILES[name]
    image = read_image(shared / "data" / name)
    assert (image.axes, image.unit) == (axes, unit)
    assert image.spacing == (spacing and pytest.approx(spacing, rel=2e-4))
    assert np.array_equal(image[()], reference(shared / "data" / name))


def test_angles_and_times(shared):
    angles = read_angles(shared / "data/tilt_series/HAADF.rawtlt")
    np.testing.assert_array_equal(angles, np.arange(-76, 77, 2))
    nikon = shared / "data/scanners/nikon/_ctdata.txt"
    expected = np.loadtxt(nikon, skiprows=3)
    np.testing.assert_array_equal(read_angles(nikon), expected[:, 1])
    np.testing.assert_array_equal(read_times(nikon), expected[:, 2])
