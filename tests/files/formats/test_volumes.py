"""DICOM, NRRD, MetaImage, raw, MATLAB and MRC. ITK is the independent writer where it has one."""

import gzip
import pickle

import h5py
import mrcfile
import nrrd
import numpy as np
import pydicom
import pytest
import scipy.io
import SimpleITK
import tifffile
from scipy.spatial.transform import Rotation

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.reading import NeedsLayout, SeveralArrays

VOLUME = np.random.default_rng(0).integers(-1000, 3000, (5, 12, 14)).astype(np.int16)
BYTES = VOLUME.astype(np.uint8)
SPACING = (0.5, 0.2, 0.1)


@pytest.fixture
def oblique():
    image = SimpleITK.GetImageFromArray(VOLUME)
    image.SetSpacing(SPACING[::-1])
    image.SetOrigin((10, -20, 30))
    image.SetDirection(Rotation.from_rotvec((0.2, -0.4, 0.7)).as_matrix().ravel())
    return image


def assert_same(image, source, values=VOLUME):
    assert (image.axes, image.unit, image.space) == ("ZYX", "mm", "LPS")
    assert image.spacing == pytest.approx(SPACING, rel=1e-4)
    np.testing.assert_array_equal(image.load(), values)
    travelled = pickle.loads(pickle.dumps(image))
    np.testing.assert_array_equal(travelled[1::2, 2:9, 1::3], values[1::2, 2:9, 1::3])
    place = source.TransformIndexToPhysicalPoint((9, 7, 3))[::-1]
    np.testing.assert_allclose((image.affine @ [3, 7, 9, 1])[:3], place, atol=1e-4)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", ["a.mha", "a.mhd", "a.nrrd", "a.nhdr"])
def test_files_that_itk_wrote(tmp_path, oblique, name, packed):
    SimpleITK.WriteImage(oblique, tmp_path / name, useCompression=packed)
    assert_same(read_image(tmp_path / name), oblique)
    for voxels in tmp_path.glob("*.raw"):
        assert_same(read_image(voxels), oblique)
    largest = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-300])
    with pytest.raises(InputError, match=name):
        read_image(tmp_path / name).load()


@pytest.mark.parametrize("name", ["a.mha", "a.nrrd"])
def test_planes_and_channels_that_itk_wrote(tmp_path, name):
    plane = SimpleITK.GetImageFromArray(np.moveaxis(VOLUME, 0, 2), isVector=True)
    plane.SetSpacing((0.1, 0.2))
    SimpleITK.WriteImage(plane, tmp_path / name)
    image = read_image(tmp_path / name)
    assert (image.axes, image.spacing) == ("CYX", (0.2, 0.1))
    np.testing.assert_array_equal(image.load(channel=3), VOLUME[3])


def test_nrrd_with_spacings_and_units(tmp_path):
    header = {"spacings": [100, 200, 0.5], "units": ["nm", "nm", "microns"]}
    nrrd.write(str(tmp_path / "a.nrrd"), VOLUME.astype(">i2"), header, index_order="C")
    image = read_image(tmp_path / "a.nrrd")
    assert (image.spacing, image.unit) == ((500, 200, 100), "nm")
    np.testing.assert_array_equal(image.load(), VOLUME, strict=True)


def dicom_series(folder, source, number=1):
    """Without endings, and with names and instance numbers that disagree with the positions."""
    series = pydicom.uid.generate_uid()
    for z, name in enumerate("dbeac"):
        file = pydicom.Dataset()
        file.SOPClassUID, file.SeriesInstanceUID = pydicom.uid.CTImageStorage, series
        file.set_pixel_data((VOLUME[z] + 1024).astype(np.uint16), "MONOCHROME2", 16)
        file.SeriesNumber, file.InstanceNumber = number, 5 - z
        file.RescaleSlope, file.RescaleIntercept, file.PixelSpacing = 1, -1024, list(SPACING[1:])
        directions = np.reshape(source.GetDirection(), (3, 3)).T[:2]
        file.ImageOrientationPatient = directions.ravel().round(7).tolist()
        position = source.TransformIndexToPhysicalPoint((0, 0, z))
        file.ImagePositionPatient = np.round(position, 6).tolist()
        file.save_as(folder / f"{name}{number}", enforce_file_format=True)


def test_a_dicom_series_is_sorted_placed_and_rescaled(tmp_path, oblique):
    dicom_series(tmp_path, oblique)
    assert_same(read_image(tmp_path), oblique)
    assert_same(read_image(sorted(tmp_path.iterdir())), oblique)
    np.testing.assert_array_equal(read_image(tmp_path / "b1").load(), VOLUME[1])
    dicom_series(tmp_path, oblique, 7)
    with pytest.raises(SeveralArrays, match="1, 7"):
        read_image(tmp_path)
    (tmp_path / "e7").unlink()
    with pytest.raises(InputError, match="b7 and a7 are 1 mm apart"):
        read_image(f"{tmp_path}::7")


def test_dicom_with_many_frames_or_lossless_jpeg(tmp_path, oblique):
    SimpleITK.WriteImage(
        SimpleITK.GetImageFromArray(VOLUME[2]), tmp_path / "a.dcm", True, compressor="JPEG"
    )
    assert pydicom.dcmread(tmp_path / "a.dcm").file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").load(), VOLUME[2])
    SimpleITK.WriteImage(SimpleITK.Cast(oblique + 1000, SimpleITK.sitkUInt16), tmp_path / "b.dcm")
    assert_same(read_image(tmp_path / "b.dcm"), oblique, VOLUME + 1000)


def test_raw_voxels_with_a_typed_layout(tmp_path):
    path = tmp_path / "scan.vol"
    path.write_bytes(bytes(64) + VOLUME.astype(">i2").tobytes())
    (tmp_path / "scan.xtekct").write_text("[XTekCT]\nVoxelSizeX=.1\nVoxelSizeY=.2\nVoxelSizeZ=.5")
    image = read_image(f"{path}::int16, 5 × 12 × 14, big-endian, offset=64")
    assert (image.spacing, image.unit) == (SPACING, "mm")
    np.testing.assert_array_equal(image.load(), VOLUME, strict=True)
    for layout, cause in (("", "does not say"), ("::x", "not understood"), ("::int8 2x2", "1744")):
        with pytest.raises(NeedsLayout, match=rf"scan\.vol: .*{cause}"):
            read_image(f"{path}{layout}")


@pytest.mark.parametrize("version", [5, 7.3])
def test_matlab_slices_are_z(tmp_path, save_mat_7_3, version):
    save = scipy.io.savemat if version == 5 else save_mat_7_3
    content = {"scan": {"volume": np.moveaxis(VOLUME, 0, 2), "name": "rock"}, "gain": 2.0}
    save(tmp_path / "a.mat", content)
    np.testing.assert_array_equal(read_image(tmp_path / "a.mat").load(), VOLUME, strict=True)
    save(tmp_path / "a.mat", {**content, "plane": VOLUME[1]})
    with pytest.raises(SeveralArrays) as several:
        read_image(tmp_path / "a.mat")
    assert set(several.value.names) == {"plane", "scan/volume"}
    np.testing.assert_array_equal(read_image(f"{tmp_path}/a.mat::plane").load(), VOLUME[1])


def mrc(path, values, changes):
    with mrcfile.new(path, values) as file:
        file.voxel_size = SPACING[::-1]
    with path.open("r+b") as file:
        for offset, content in changes.items():
            file.seek(offset)
            file.write(content)
    return path


def imod(flags):
    return {152: np.array([1146047817, flags], "<i4").tobytes()}


@pytest.mark.parametrize(
    ("stored", "changes", "expected"),
    [
        (VOLUME, {208: bytes(8)}, VOLUME),
        (VOLUME.astype(">i2"), {208: bytes(8)}, VOLUME),
        (BYTES.view("i1"), imod(0), BYTES),
        (BYTES.view("i1"), {76: np.array([0, 255], "<f4").tobytes()}, BYTES),
        (BYTES.view("i1"), imod(1), BYTES.view("i1")),
        (BYTES.view("i1"), {}, BYTES.view("i1")),
    ],
    ids=["no stamps", "big-endian", "imod unsigned", "range unsigned", "imod signed", "signed"],
)
def test_mrc_gives_the_true_values_also_gzipped(tmp_path, stored, changes, expected):
    path = mrc(tmp_path / "a.mrc", stored, changes)
    (tmp_path / "a.mrc.gz").write_bytes(gzip.compress(path.read_bytes()))
    for image in (read_image(path), read_image(tmp_path / "a.mrc.gz")):
        assert (image.spacing, image.unit) == (pytest.approx(SPACING), "Å")
        np.testing.assert_array_equal(image.load(), expected, strict=True)
        np.testing.assert_array_equal(image[1::2, 3:], expected[1::2, 3:])


def unknown_filter(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", (4, 4), "f4", compression=32099, allow_unknown_filter=True)


def broken_link(path):
    with h5py.File(path, "w") as file:
        file["data"] = h5py.ExternalLink("frames.h5", "data")


def unknown_compression(path):
    tifffile.imwrite(path, VOLUME[0], compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(34661)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.h5", unknown_filter, "HDF5 filter 32099"),
        ("a.h5", broken_link, "frames.h5, which is missing"),
        ("a.tif", unknown_compression, "compression JBIG is not supported"),
        ("a.mrc", lambda path: mrc(path, VOLUME.astype("c8"), {}), "complex numbers"),
        ("a.mat", lambda path: scipy.io.savemat(path, {"a": 1j * VOLUME}), "give real numbers"),
        ("a.npy", lambda path: np.save(path, np.array([{}]), allow_pickle=True), "objects"),
    ],
)
def test_a_valid_file_that_cannot_be_read_is_not_called_damaged(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause) as error:
        read_image(tmp_path / name).load()
    assert not {"damaged", "cut"} & set(str(error.value).replace(",", " ").split())
