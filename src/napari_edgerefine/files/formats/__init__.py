"""One file format per module. Each has `describe(path, part) -> Stored`."""

import importlib
from pathlib import Path

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats.stored import Stored

_MRC = (".mrc", ".mrcs", ".map", ".rec", ".st", ".ali")
# Each module is imported on first use, since its library takes a while to load.
_FORMATS = {
    "tiff": ("a TIFF image", (".tif", ".tiff", ".btf", ".companion.ome")),
    "nifti": ("a NIfTI image", (".nii", ".nii.gz")),
    "mrc": ("an MRC image", (*_MRC, *(f"{suffix}.gz" for suffix in _MRC))),
    "hdf5": ("an HDF5 file", (".h5", ".hdf5", ".hdf")),
    "ome_zarr": ("a Zarr image", (".zarr",)),
    "dicom": ("DICOM", (".dcm", ".dicom", ".ima")),
    "nrrd": ("an NRRD image", (".nrrd", ".nhdr")),
    "metaimage": ("a MetaImage", (".mha", ".mhd")),
    "matlab": ("a MATLAB file", (".mat",)),
    "numpy_files": ("a NumPy array", (".npy", ".npz")),
    "pictures": ("a picture", (".png", ".bmp", ".jpg", ".jpeg")),
    "raw": ("raw voxels", (".raw", ".vol", ".bin")),
    "slices": ("slices", ("_rec.log", ".xtekct")),
}
_ZARR_MARKS = (".zarray", ".zgroup", "zarr.json")
SUFFIXES = tuple(suffix for _, suffixes in _FORMATS.values() for suffix in suffixes)


def module_of(path: Path) -> str | None:
    """The format, by the name's ending. DICOM files often have none, and are known by a mark."""
    name = path.name.lower()
    if path.is_dir():
        marked = name.endswith(".zarr") or any((path / mark).exists() for mark in _ZARR_MARKS)
        return "ome_zarr" if marked else "slices"
    for module, (_, suffixes) in _FORMATS.items():
        if name.endswith(suffixes):
            return module
    try:
        with path.open("rb") as file:
            return "dicom" if file.read(132)[128:] == b"DICM" else None
    except OSError:
        return None


def title(path: Path) -> str:
    module = module_of(path)
    return _FORMATS[module][0] if module else "an image"


def describe(path: Path, part: str | None) -> Stored:
    if (module := module_of(path)) is None:
        raise InputError(f"This kind of file is not supported. Use {', '.join(SUFFIXES)}.")
    stored: Stored = importlib.import_module(f"{__name__}.{module}").describe(path, part)
    return stored
