import json
import pickle

import h5py
import imageio.v3 as imageio
import mrcfile
import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
import zarr

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats import ome_zarr
from napari_edgerefine.files.images import SUFFIXES, read_image, write_image

VOLUME = np.random.default_rng(0).integers(0, 60000, (5, 12, 14)).astype(np.uint16)
SPACING = (0.5, 0.2, 0.1)


def imagej(path, **options):
    metadata = {"axes": "ZYX", "spacing": 0.5, "unit": "micron"}
    tifffile.imwrite(path, VOLUME, imagej=True, resolution=(10, 5), metadata=metadata, **options)


def ome(path, **options):
    sizes = {"PhysicalSizeZ": 500, "PhysicalSizeY": 0.2, "PhysicalSizeX": 0.1}
    metadata = {"axes": "ZYX", "PhysicalSizeZUnit": "nm", **sizes}
    tifffile.imwrite(path, VOLUME, ome=True, metadata=metadata, **options)


def pages(path):
    with tifffile.TiffWriter(path) as tiff:
        for plane in VOLUME:
            tiff.write(plane, metadata=None, resolution=(72, 72), resolutionunit="INCH")


def nifti(path):
    image = nibabel.Nifti1Image(VOLUME.T, np.diag([0.1, 0.2, 0.5, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


def mrc(path):
    with mrcfile.new(path, VOLUME) as file:
        file.voxel_size = SPACING[::-1]


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("raw/stack", data=VOLUME, chunks=(2, 6, 7))
        file["raw/stack"].attrs["element_size_um"] = SPACING
        file["times"] = np.arange(5)


def zarr_04(path):
    ome_zarr.create(path, VOLUME.shape, VOLUME.dtype, (2, 6, 7), SPACING, "µm")
    ome_zarr.write_region(path, (slice(None),) * 3, VOLUME)


def zarr_05(path):
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    levels = [
        {"path": name, "coordinateTransformations": [{"type": "scale", "scale": [1, 1, *scale]}]}
        for name, scale in (("s0", SPACING), ("s1", (0.5, 0.4, 0.2)))
    ]
    attributes = {"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}}
    group = zarr.create_group(path, attributes=attributes)
    group.create_array("s0", data=VOLUME[None, None])
    group.create_array("s1", data=VOLUME[None, None, :, ::2, ::2])


FILES = {
    "imagej.tif": (imagej, "µm"),
    "big-endian.tif": (lambda path: imagej(path, byteorder=">"), "µm"),
    "stack.ome.tif": (ome, "µm"),
    "packed.ome.tif": (lambda path: ome(path, compression="zlib"), "µm"),
    "ours.ome.tif": (lambda path: write_image(path, VOLUME, SPACING, "um"), "µm"),
    "pages.TIF": (pages, None),
    "scan.nii": (nifti, "mm"),
    "scan.nii.gz": (nifti, "mm"),
    "map.mrc": (mrc, "Å"),
    "stack.h5": (hdf5, "µm"),
    "array.npy": (lambda path: np.save(path, np.asfortranarray(VOLUME.astype(">u2"))), None),
    "array.npz": (lambda path: np.savez(path, stack=VOLUME), None),
    "array.mat": (
        lambda path: scipy.io.savemat(path, {"stack": np.moveaxis(VOLUME, 0, 2), "gain": 2}),
        None,
    ),
    "old.ome.zarr": (zarr_04, "µm"),
    "new.ome.zarr": (zarr_05, "µm"),
}
SINGLE_FILES = [name for name in FILES if not name.endswith(".zarr")]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_pixels_and_the_voxel_size(tmp_path, name):
    write, unit = FILES[name]
    write(tmp_path / name)
    image = read_image(tmp_path / name)
    assert (image.axes, image.shape, image.unit) == ("ZYX", VOLUME.shape, unit)
    assert image.spacing == (pytest.approx(SPACING) if unit else None)
    np.testing.assert_array_equal(image.load(), VOLUME, strict=True)
    travelled = pickle.loads(pickle.dumps(image))
    np.testing.assert_array_equal(travelled[3, 2:9, 1::3], VOLUME[3, 2:9, 1::3])
    np.testing.assert_array_equal(image.data[1:4, 5].compute(scheduler="sync"), VOLUME[1:4, 5])


@pytest.mark.parametrize("name", SINGLE_FILES)
def test_a_cut_off_file_is_named_or_still_whole(tmp_path, name):
    path = tmp_path / name
    FILES[name][0](path)
    content = path.read_bytes()
    refused = 0
    for length in np.linspace(0, len(content) - 20, 12).astype(int):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(read_image(path).load(), VOLUME)
        except InputError as error:
            refused += str(error).count(name) > 0
    assert refused >= 10


@pytest.mark.parametrize("name", [*SINGLE_FILES, "picture.png", "notes.docx"])
def test_a_file_of_another_kind_is_named(tmp_path, name):
    (tmp_path / name).write_text("Dear diary,\n" * 200)
    with pytest.raises(InputError, match=name):
        read_image(tmp_path / name).load()


def test_missing_and_empty_files_say_so(tmp_path):
    with pytest.raises(InputError, match=r"gone\.tif: There is no such file"):
        read_image(tmp_path / "gone.tif")
    (tmp_path / "empty.tif").touch()
    with pytest.raises(InputError, match=r"empty\.tif: The file is empty"):
        read_image(tmp_path / "empty.tif")


def test_pickled_arrays_are_not_opened(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([[{}, {}]]), allow_pickle=True)
    with pytest.raises(InputError, match="objects"):
        read_image(tmp_path / "objects.npy")


def test_frames_and_channels_are_never_taken_for_z(tmp_path):
    stack = np.arange(2 * 5 * 3 * 6 * 7, dtype=np.uint16).reshape(2, 5, 3, 6, 7)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    image = read_image(tmp_path / "a.tif")
    assert (image.axes, image.shape) == ("TCZYX", (2, 3, 5, 6, 7))
    np.testing.assert_array_equal(image.load(frame=1, channel=2), stack[1, :, 2])
    with pytest.raises(InputError, match=r"2 frames. Choose a frame from 0 to 1"):
        image.load(channel=0)
    with pytest.raises(InputError, match="Choose a channel from 0 to 2"):
        image.load(frame=0, channel=3)


def test_the_first_of_four_unnamed_axes_is_time(tmp_path):
    np.save(tmp_path / "a.npy", np.stack([VOLUME, VOLUME[::-1]]))
    np.testing.assert_array_equal(read_image(tmp_path / "a.npy").load(frame=1), VOLUME[::-1])


def test_colour_gets_advice_and_grey_saved_as_colour_opens(tmp_path):
    grey = VOLUME[0].astype(np.uint8)
    imageio.imwrite(tmp_path / "grey.png", np.stack([grey] * 3, axis=-1))
    np.testing.assert_array_equal(read_image(tmp_path / "grey.png").load(), grey)
    tifffile.imwrite(tmp_path / "colour.tif", np.stack([grey, ~grey, grey], -1), photometric="rgb")
    with pytest.raises(InputError, match=r"RGB.*Convert it to grey"):
        read_image(tmp_path / "colour.tif").load()


def test_permuted_mrc_axes_are_put_in_order(tmp_path):
    with mrcfile.new(tmp_path / "a.map", VOLUME.transpose(1, 2, 0).copy()) as file:
        header = file.header
        header.maps, header.mapr, header.mapc = 2, 1, 3
        header.mz, header.my, header.mx = VOLUME.shape
        file.voxel_size = SPACING[::-1]
    image = read_image(tmp_path / "a.map")
    np.testing.assert_array_equal(image.load(), VOLUME)
    assert image.spacing == pytest.approx(SPACING)


def test_one_of_several_arrays_is_chosen_by_name(tmp_path):
    path = tmp_path / "two.h5"
    with h5py.File(path, "w") as file:
        file["raw"], file["labels"] = VOLUME, VOLUME.T
        file["labels"].attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "xyc"]})
    with pytest.raises(InputError, match="labels, raw as FILE::NAME"):
        read_image(path)
    np.testing.assert_array_equal(read_image(f"{path}::/labels").load(channel=3), VOLUME[3])
    zarr_05(tmp_path / "a.zarr")
    coarse = read_image(f"{tmp_path}/a.zarr::s1")
    assert (coarse.shape, coarse.spacing) == ((5, 6, 7), (0.5, 0.4, 0.2))


def test_a_missing_z_step_is_not_invented(tmp_path):
    metadata = {"axes": "ZYX", "PhysicalSizeY": 0.2, "PhysicalSizeX": 0.1}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOLUME, metadata=metadata)
    image = read_image(tmp_path / "a.ome.tif")
    assert image.spacing is None
    assert "no voxel size in z" in image.notes[0]


def test_an_image_larger_than_memory_opens_but_does_not_load(tmp_path):
    ome_zarr.create(tmp_path / "a.zarr", (50_000,) * 3, "f4", (64,) * 3, SPACING, "nm")
    image = read_image(tmp_path / "a.zarr")
    assert image[40_000, :2, :3].shape == (2, 3)
    with pytest.raises(InputError, match=r"GB.*in tiles"):
        image.load()


@pytest.mark.parametrize("shape", [(6, 3), (3, 6, 4), (4, 5, 3)])
def test_written_volumes_are_not_taken_for_colour(tmp_path, shape):
    field = np.random.default_rng(0).random(shape)
    write_image(tmp_path / "a.tif", field, SPACING[: len(shape)], None)
    image = read_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.load(), field, strict=True)
    assert (image.spacing, image.unit) == (SPACING[: len(shape)], None)


@pytest.mark.parametrize(
    ("name", "axes", "shape", "spacing", "unit"),
    [
        ("formats/test_still_stack.tif", "CYX", (3, 300, 300), (0.325, 0.325), "µm"),
        ("formats/ExampleTifSequence.tif", "TZYX", (21, 16, 30, 31), None, None),
        ("formats/celegans.tif", "YX", (316, 316), (0.04261, 0.04261), "µm"),
        ("formats/pollen.tif", "ZYX", (32, 256, 256), None, None),
        ("formats/cells-2z.ome.tif", "ZYX", (2, 131, 93), (1, 0.25, 0.25), "µm"),
        ("formats/tiny.ome.tiff", "CYX", (2, 6, 6), None, None),
        ("formats/EMD-3001.map", "ZYX", (73, 25, 43), (0.45875, 0.3925, 0.44825), "Å"),
        ("formats/EMD-3197.map", "ZYX", (20, 20, 20), (11.4, 11.4, 11.4), "Å"),
        ("bead/kernel.tif", "ZYX", (64, 64, 64), None, None),
        ("nucleus/dapi_001.tif", "ZYX", (40, 201, 101), None, None),
        ("measured_psf/psf.tif", "ZYX", (61, 128, 128), None, None),
        ("membranes_3d/test-p1.lzf.h5", "ZYX", (50, 100, 200), None, None),
        ("vessels_3d/topcow_ct_roi_003.nii.gz", "ZYX", (30, 69, 86), (0.75, 0.5039, 0.5039), "mm"),
        ("vessels_3d/topcow_ct_roi_014.nii.gz", "ZYX", (31, 59, 74), (0.75, 0.5527, 0.5527), None),
        ("helsinki/htc2022_ta_full_recon_fbp_seg.mat", "YX", (512, 512), None, None),
        ("tooth/tooth.h5", "ZYX", (181, 2, 640), None, None),
        ("membranes_2d/test/softmax/sample_A_20160501_006_2.png", "YX", (256, 256), None, None),
    ],
)
def test_measured_files(shared, name, axes, shape, spacing, unit):
    image = read_image(shared / "data" / name)
    assert (image.axes, image.shape, image.unit) == (axes, shape, unit)
    assert image.spacing == (spacing and pytest.approx(spacing, rel=2e-4))
    assert image.load(0, 0).shape == shape[-len(axes.lstrip("TC")) :]


def test_every_measured_image_opens(shared):
    paths = [path for path in (shared / "data").rglob("*") if path.name.endswith(SUFFIXES)]
    without_image = ("_full.mat", ".xtekct", "_rec.log", "pcompPanda.h5")
    paths = [path for path in paths if path.parent.name != "tank"]
    images = [read_image(path) for path in paths if not path.name.endswith(without_image)]
    assert len(images) >= 40
    assert all(image.load(0, 0).ndim in (2, 3) for image in images)
