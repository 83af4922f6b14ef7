"""The MATLAB structs of the Helsinki tomography group."""

from pathlib import Path

from napari_edgerefine import units
from napari_edgerefine.arrays import real_array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.formats import matlab
from napari_edgerefine.files.scans.scan import Scan, angles_for
from napari_edgerefine.operators.xray.divergent_form import FanPhysics

# The side of the grid that goes with each struct, where its publishers fix one.
_STRUCTS = {"CtDataFull": 512, "CtDataLimited": 512, "CtData": None}


def holds_scan(path: Path) -> bool:
    return any(name in _STRUCTS for name in matlab.variable_names(path))


def read(path: Path) -> Scan:
    name = next(name for name in matlab.variable_names(path) if name in _STRUCTS)
    struct = matlab.variable(path, name)
    sinogram, about = real_array(struct["sinogram"], "sinogram"), struct["parameters"]
    if sinogram.ndim != 2:
        raise InputError(
            f"The scan has shape {sinogram.shape}. Only a single row is read from such a struct; "
            "save the views as an array of (views, rows, bins), and choose cone beam."
        )
    bins, pixel = sinogram.shape[1], float(about["effectivePixelSizePost"])
    physics = FanPhysics(
        source_origin=float(about["distanceSourceOrigin"]),
        source_detector=float(about["distanceSourceDetector"]),
        pitch=float(about["pixelSizePost"]),
        centre=(bins - 1) / 2,
        size=min(_STRUCTS[name] or bins, bins),
        values="attenuation",
        direction="as given",
        file_pixel=pixel,
    )
    return Scan(
        sinogram,
        spacing=(pixel,) * 2,
        unit=units.symbol(about.get("distanceUnit", "mm")),
        attachments=angles_for(about["angles"], sinogram.shape),
        physics=physics,
    )
