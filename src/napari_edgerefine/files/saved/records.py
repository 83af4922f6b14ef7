"""Reports and their parts from JSON, in today's layout or an earlier one."""

import math
from typing import Any, TypeVar

import numpy as np
import pydantic

from napari_edgerefine.arrays import Array
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.saved.partial_voxels import mixture
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.report.report import REPORT_FORMAT, Report
from napari_edgerefine.settings.validation import first_fault

T = TypeVar("T")


def record_from(kind: type[T], stored: Any) -> T:
    try:
        return pydantic.TypeAdapter(kind).validate_python(stored)
    except pydantic.ValidationError as error:
        raise InputError(first_fault(error)) from None


def report_from(stored: dict[str, Any]) -> Report:
    if stored.get("format", 1) not in range(1, REPORT_FORMAT + 1):
        raise InputError(f"The report's format is {stored['format']!r}. Update napari-edgerefine.")
    # JSON has no infinity, which is the PSNR of a perfect field.
    metrics = {
        name: {key: math.inf if value is None else value for key, value in scores.items()}
        for name, scores in stored["metrics"].items()
    }
    context = context_from(stored["context"])
    return record_from(Report, {**stored, "metrics": metrics, "context": context})


def context_from(stored: dict[str, Any]) -> Context:
    calibration = stored["calibration"]
    instrument = calibration["instrument"]
    if "response" in instrument:  # Format 1 had one nuisance, and notes without a topic.
        instrument = {**instrument, "nuisances": [instrument["response"]]}
        notes = [{"topic": "other", "text": text} for text in stored["notes"]]
        stored = {
            **stored,
            "notes": notes,
            "calibration": {**calibration, "instrument": instrument},
        }
    return record_from(Context, stored)


def recovered_stacks(candidate: Array, labels: Array, report: Report) -> dict[str, Array]:
    """Shares and level functions for a run that was saved without them, from its edge values."""
    free = [phase for phase, role in enumerate(report.context.roles) if role == "free"]
    mix, whole = mixture(candidate, labels, report.phase_values, free), (slice(None),) * labels.ndim
    phases = range(len(report.phase_values))
    shares = np.stack([mix.filling(labels, phase, whole) for phase in phases]).astype(np.float32)
    beyond = shares[::-1].cumsum(axis=0)[-2::-1]
    return {"shares": shares, "level_functions": beyond - shares[:-1]}
