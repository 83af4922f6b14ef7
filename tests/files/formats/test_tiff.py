import pickle
import uuid

import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.images import read_image
from napari_edgerefine.files.reading import SeveralArrays

STACK = np.random.default_rng(0).integers(0, 255, (5, 16, 24)).astype(np.uint8)
GREY = np.repeat(np.arange(256, dtype=np.uint8), 3).reshape(256, 3)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (STACK, {"compression": "lzw"}),
        (STACK / np.float32(7), {"compression": "zlib", "predictor": 3}),
        (np.broadcast_to(np.uint8(77), STACK.shape), {"compression": "jpeg"}),
        (np.stack([STACK] * 3, -1), {"photometric": "rgb", "compression": "lzw"}),
        (np.stack([STACK] * 3, 1), {"photometric": "rgb", "planarconfig": "separate"}),
    ],
    ids=["lzw", "float predictor", "jpeg", "grey as rgb", "grey as planes of rgb"],
)
def test_encodings(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    image, expected = read_image(tmp_path / "a.tif"), values if values.ndim == 3 else STACK
    np.testing.assert_array_equal(image.load(), expected, strict=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image))[3, 2:9], expected[3, 2:9])


def test_group_4(tmp_path):
    PIL.Image.fromarray(STACK[0] > 99).save(tmp_path / "a.tif", compression="group4")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").load(), STACK[0] > 99)


def test_twelve_bits(tmp_path):
    values = STACK[0].astype(np.uint16) * 16
    bits = np.unpackbits(values.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]
    tifffile.imwrite(tmp_path / "a.tif", values)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        page = tiff.pages.first
        page.tags["BitsPerSample"].overwrite(12)
        page.tags["StripByteCounts"].overwrite(bits.size // 8)
        tiff.filehandle.seek(page.dataoffsets[0])
        tiff.filehandle.write(np.packbits(bits).tobytes())
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").load(), values)


def test_pages_that_were_appended_are_one_stack(tmp_path):
    for plane in STACK:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif")[1::2, 3:], STACK[1::2, 3:])
    tifffile.imwrite(tmp_path / "a.tif", STACK[0, :4], append=True)
    with pytest.raises(SeveralArrays) as several:
        read_image(tmp_path / "a.tif")
    assert several.value.names == tuple("012345")


@pytest.mark.parametrize("suffix", [".tif", ".png", ".bmp"])
def test_a_palette_gives_its_greys_and_leaves_labels_alone(tmp_path, suffix):
    picture = PIL.Image.fromarray(255 - STACK[0]).convert("P")
    picture.putpalette(GREY[::-1].tobytes())
    picture.save(tmp_path / f"grey{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"grey{suffix}").load(), STACK[0])
    labels = PIL.Image.fromarray(STACK[0] % 3).convert("P")
    labels.putpalette([255, 255, 255, 200, 0, 0, 0, 200, 0])
    labels.save(tmp_path / f"labels{suffix}")
    np.testing.assert_array_equal(read_image(tmp_path / f"labels{suffix}").load(), STACK[0] % 3)


def test_colour_in_one_plane_of_a_grey_stack_is_not_dropped(tmp_path):
    values = np.stack([STACK] * 3, -1)
    values[0, 0, 0, 1] += 1
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb")
    with pytest.raises(InputError, match="colour"):
        read_image(tmp_path / "a.tif").load()


@pytest.fixture
def companion(tmp_path):
    """One file per slice, each of which points to the file that describes them all."""
    own, ids = (f"urn:uuid:{uuid.uuid4()}", [f"urn:uuid:{uuid.uuid4()}" for _ in STACK])
    head = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    planes = ""
    for z, plane in enumerate(STACK):
        pointer = f'<BinaryOnly MetadataFile="a.companion.ome" UUID="{own}"/>'
        description = f'{head} UUID="{ids[z]}">{pointer}</OME>'
        tifffile.imwrite(tmp_path / f"{z}.ome.tif", plane, description=description, metadata=None)
        file = f'<UUID FileName="{z}.ome.tif">{ids[z]}</UUID>'
        planes += f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">{file}</TiffData>'
    (tmp_path / "a.companion.ome").write_text(
        f'{head} UUID="{own}"><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" '
        'Type="uint8" SizeX="24" SizeY="16" SizeZ="5" SizeC="1" SizeT="1" PhysicalSizeX="0.1" '
        'PhysicalSizeY="0.2" PhysicalSizeZ="0.5"><Channel ID="Channel:0:0" SamplesPerPixel="1"/>'
        f"{planes}</Pixels></Image></OME>\n"
    )
    return tmp_path


@pytest.mark.parametrize("name", ["0.ome.tif", "3.ome.tif", "a.companion.ome", ""])
def test_metadata_in_a_companion_file(companion, name):
    image = read_image(companion / name)
    assert (image.spacing, image.unit) == ((0.5, 0.2, 0.1), "µm")
    np.testing.assert_array_equal(image.load(), STACK)
    np.testing.assert_array_equal(image[2:4, 1:], STACK[2:4, 1:])


def test_missing_companions_are_named(companion):
    (companion / "2.ome.tif").unlink()
    with pytest.raises(InputError, match=r"2\.ome\.tif, which is missing"):
        read_image(companion / "0.ome.tif")
    (companion / "a.companion.ome").unlink()
    alone = read_image(companion / "1.ome.tif")
    np.testing.assert_array_equal(alone.load(), STACK[1])
    assert "a.companion.ome" in alone.notes[0]


@pytest.mark.parametrize(
    ("names", "spacing", "unit"),
    [
        ({"unit": "\\u00C5"}, (2, 0.5, 0.5), "Å"),
        ({"unit": "\\u03BCm", "zunit": "nanometers"}, (0.002, 0.5, 0.5), "µm"),
        ({"unit": "micron", "zunit": "furlong"}, None, None),
    ],
)
def test_units_as_imagej_spells_them(tmp_path, names, spacing, unit):
    metadata = {"axes": "ZYX", "spacing": 2, **names}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(2, 2), metadata=metadata)
    image = read_image(tmp_path / "a.tif")
    assert (image.spacing, image.unit) == (spacing, unit)
    assert spacing or "'furlong' is unknown" in image.notes[0]


def test_a_thumbnail_is_no_second_image(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(STACK[0, :3, :5], subfiletype=1)
        tiff.write(STACK[1])
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").load(), STACK[1])
