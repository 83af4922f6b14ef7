import os
import pickle

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_edgerefine.errors import InputError
from napari_edgerefine.files import formats
from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.reading import SeveralArrays

STACK = np.random.default_rng(0).integers(0, 255, (12, 6, 8)).astype(np.uint8)
BRUKER = """[System]
Camera Pixel Size (um)=9.0
[Acquisition]
Data Directory=D:\\Müller\\50% done
Image Pixel Size (um)=9.9
[Reconstruction]
Section to Section Step=1
Result Image Width (pixels)=8
Result Image Height (pixels)=6
Pixel Size (um)=19.8
"""
NIKON = "[XTekCT]\nVoxelSizeX=0.01\nVoxelSizeY=0.02\nVoxelSizeZ=0.03\nUnits=mm\n"


def write(folder, name="rock_{}.tif", numbers=range(1, 13)):
    files = [folder / name.format(number) for number in numbers]
    for file, plane in zip(files, STACK, strict=False):
        PIL.Image.fromarray(plane).save(file)
    return files


@pytest.mark.parametrize(
    "name", ["{}.tif", "S2_rec{:04}.BMP", "z{}_ch00.png", "{0}_at_{0}7ms.tiff"]
)
def test_numbered_slices_are_one_volume_in_natural_order(tmp_path, name):
    files = write(tmp_path, name)
    for other in ("S2_rec_spr.bmp", "S2_pp1.bmp", "S2_pp2.bmp", "overview.png"):
        PIL.Image.new("RGB", (3, 3), "red").save(tmp_path / other)
    (tmp_path / f"._{files[0].name}").write_text("left by macOS")
    (tmp_path / "notes.log").write_text("  Dear diary,\n= = =\n")
    for image in (read_image(tmp_path), read_image([*files[::-1], tmp_path / "notes.log"])):
        assert (image.axes, image.spacing, image.notes) == ("ZYX", None, ())
        np.testing.assert_array_equal(image.load(), STACK, strict=True)
        travelled = pickle.loads(pickle.dumps(image))
        np.testing.assert_array_equal(travelled.data[3::4, 2:].compute(), STACK[3::4, 2:])


def test_opening_reads_one_slice_and_a_region_only_its_own(tmp_path, monkeypatch):
    (first,) = write(tmp_path, numbers=[0])
    for number in range(1, 2000):
        os.link(first, tmp_path / f"rock_{number}.tif")
    opened, describe = [], formats.describe
    monkeypatch.setattr(formats, "describe", lambda f, p: opened.append(f.name) or describe(f, p))
    image = read_image(tmp_path)
    assert (image.data.shape, opened[1:]) == ((2000, 6, 8), ["rock_0.tif"])
    image.data[1500:1502].compute()
    assert sorted(opened[2:]) == ["rock_1500.tif", "rock_1501.tif"]


@pytest.mark.parametrize(
    ("name", "text", "step", "spacing", "unit"),
    [
        ("rock_rec.log", BRUKER, 1, (19.8, 19.8, 19.8), "µm"),
        ("rock_rec.log", BRUKER.replace("19.8", " 19,8"), 2, (39.6, 19.8, 19.8), "µm"),
        ("rock_rec.log", BRUKER + "Undersampling factor=2", 2, (19.8, 19.8, 19.8), "µm"),
        ("scan.xtekct", NIKON, 1, (0.03, 0.02, 0.01), "mm"),
    ],
)
def test_the_scanners_file_gives_the_voxel_size(tmp_path, name, text, step, spacing, unit):
    write(tmp_path, "rock_rec{:04}.bmp", range(0, 12 * step, step))
    (tmp_path / name).write_text(text, "cp1252", newline="\r\n")
    for path in (tmp_path, tmp_path / name):
        image = read_image(path)
        assert (image.spacing, image.unit) == (spacing, unit)
        assert image.notes == (f"The voxel size was taken from {name}.",)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.log": BRUKER.replace("19.8", "n/a")}, "Pixel Size (um) is n/a"),
        ({"a.log": BRUKER, "b.xtekct": NIKON}, "a.log and b.xtekct differ"),
    ],
)
def test_a_doubtful_voxel_size_is_named_and_not_used(tmp_path, files, cause):
    write(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    image = read_image(tmp_path)
    assert image.spacing is None
    assert cause in image.notes[0]


def test_channels_in_one_folder_are_not_interleaved(tmp_path):
    write(tmp_path, "z{}_c0.tif", range(12, 0, -1))
    write(tmp_path, "z{}_c1.tif")
    with pytest.raises(SeveralArrays) as several:
        read_image(tmp_path)
    assert several.value.names == ("z#_c0.tif", "z#_c1.tif")
    np.testing.assert_array_equal(read_image(f"{tmp_path}::z#_c1.tif").load(), STACK)


def test_faulty_slices_are_named(tmp_path):
    files = write(tmp_path)
    tifffile.imwrite(files[4], STACK[4] * np.uint16(200))
    with pytest.raises(InputError, match=r"rock_5\.tif: This slice is uint16"):
        read_image(tmp_path).load()
    files[4].unlink()
    with pytest.raises(InputError, match=r"missing between rock_4\.tif and rock_6\.tif"):
        read_image(tmp_path)
    for file in files:
        tifffile.imwrite(file, STACK)
    with pytest.raises(InputError, match="not one slice of a volume"):
        read_image(tmp_path)


@pytest.mark.parametrize(
    ("name", "side", "unit"),
    [
        ("bruker/DRP_P21_3_rec.log", 19.79772, "µm"),
        ("nikon/radiogram.xtekct", 0.013614837863123, "mm"),
        ("nikon/Lego_alignment test_1.xtekct", 0.02, "mm"),
    ],
)
def test_measured_scanner_files(shared, tmp_path, name, side, unit):
    source = shared / "data/scanners" / name
    (tmp_path / source.name).write_bytes(source.read_bytes())
    write(tmp_path)
    image = read_image(tmp_path)
    assert (image.spacing, image.unit) == ((side,) * 3, unit)
