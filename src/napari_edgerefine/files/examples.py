"""The simulated files that the tutorial works on."""

from pathlib import Path

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.files import atomic
from napari_edgerefine.files.images import write_image
from napari_edgerefine.files.reading import FileError
from napari_edgerefine.progress import Job, Progress
from napari_edgerefine.samples import images
from napari_edgerefine.samples.catalogue import load
from napari_edgerefine.samples.vessels import vessel_pair

_COUNTS_IN_AIR = 30_000
_WELLS = 10


def example_steps(folder: Path) -> Job[None]:
    """Write them all into a new or empty folder."""
    if folder.exists() and not atomic.is_empty_folder(folder):
        raise FileError(f"{folder}: This exists already. Choose a new folder.")
    writers = (_grey_slices, _nuclei, _projections, _vessels, _wells)
    with atomic.draft_folder(folder) as draft:
        for done, write in enumerate(writers):
            yield Progress("simulating the examples", done / len(writers))
            write(draft)
        atomic.publish(draft, folder, last="nuclei.tif", replaces=())


def _grey_slices(folder: Path) -> None:
    sample = load("grey")
    _numbered(folder / "rock", "slice", sample.data)
    # As a Bruker scanner leaves it beside its slices.
    log = f"[Reconstruction]\nPixel Size (um)={images.GREY_VOXEL}\n"
    (folder / "rock" / "rock_rec.log").write_text(log, encoding="ascii")


def _nuclei(folder: Path) -> None:
    """The labels miss the nucleus in the middle."""
    sample = load("nuclei")
    labels = images.rough_labels(sample.truth)
    places = np.argwhere(labels)
    middle = places[np.linalg.norm(places - np.divide(labels.shape, 2), axis=1).argmin()]
    labels[labels == labels[tuple(middle)]] = 0
    write_image(folder / "nuclei.tif", sample.data, sample.spacing, sample.unit)
    write_image(folder / "rough.tif", labels)


def _projections(folder: Path) -> None:
    counts = _COUNTS_IN_AIR * np.exp(-load("cone").data)
    _numbered(folder / "bead", "view", np.rint(counts).astype(np.uint16))


def _vessels(folder: Path) -> None:
    image, probability, _ = vessel_pair()
    write_image(folder / "retina.tif", image)
    write_image(folder / "vessels.tif", probability)


def _wells(folder: Path) -> None:
    (folder / "plate").mkdir()
    for number in range(1, _WELLS + 1):
        sample = images.well(number)
        path = folder / "plate" / f"well{number:02d}.tif"
        write_image(path, sample.data, sample.spacing, sample.unit)


def _numbered(folder: Path, prefix: str, planes: Array) -> None:
    folder.mkdir()
    for number, plane in enumerate(planes):
        write_image(folder / f"{prefix}{number:03d}.tif", plane)
