"""The tables of the figures behind a verdict. One without figures is None."""

import math

from napari_edgerefine.numerals import number
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.report.sections import Table
from napari_edgerefine.refinement.verdict.acceptance import bands
from napari_edgerefine.refinement.verdict.evidence import Fit, HeldOut, Pieces, Volumes, Zones
from napari_edgerefine.refinement.verdict.rules import Check

_METRICS = {
    "psnr": "PSNR (dB)",
    "ssim": "SSIM",
    "iou": "IoU",
    "dice": "Dice",
    "volume_matched_iou": "Volume-matched IoU",
    "edge_f1": "Edge-F1",
}


def checks_table(checks: tuple[Check, ...], *, accepted: bool) -> Table:
    # Reports of format 1 do not say why a failed check did not count.
    failure = "outweighed" if accepted else "FAILED"
    rows = tuple(
        (
            check.name,
            number(check.value),
            f"{check.relation} {number(check.limit)}",
            "passed" if check.passed else check.excuse or failure,
        )
        for check in checks
    )
    return Table("Checks", ("Check", "Value", "Limit", "Result"), rows)


def fits_table(fits: dict[str, Fit], held: HeldOut | None) -> Table:
    rows = [
        (label, *(number(getattr(fit, key)) for fit in fits.values()))
        for key, label in (("rmse", "RMSE"), ("relative_rmse", "Relative RMSE"), ("chi", "χ"))
    ]
    if held is not None:
        chis = {"control": held.control_chi, "refined": held.refined_chi}
        rows.append(("Held-out χ", *(number(chis.get(name)) for name in fits)))
    return Table("Data fit", ("", *map(str.title, fits)), tuple(rows))


def phases_table(context: Context, counts: Volumes, volumes: tuple[float, ...]) -> Table:
    calibration, voxel, ndim = context.calibration, math.prod(context.spacing), len(context.spacing)
    unit = context.unit or "px"
    size = f"Area ({unit}²)" if ndim == 2 else f"Volume ({unit}³)"
    rows = tuple(
        (
            f"{name} ({role})",
            f"{number(calibration.start_values[phase])} → {number(calibration.values[phase])}",
            f"{number(counts.smooth[phase] * voxel)} → {number(volumes[phase])}",
        )
        for phase, (name, role) in enumerate(zip(context.phase_names, context.roles, strict=True))
    )
    return Table("Phases, smooth → refined", ("Phase", "Value", size), rows)


def pieces_table(pieces: Pieces | None) -> Table | None:
    if pieces is None:
        return None
    columns = (map(str, n) for n in (pieces.start, pieces.refined, pieces.lost, pieces.gained))
    rows = tuple(zip(("Objects", "Holes"), *columns, strict=True))
    header = ("", "Start", "Refined", "Lost against the data", "Gained")
    return Table("Pieces that are joined by faces, against the thresholded start", header, rows)


def zones_table(zones: Zones | None, phases: tuple[str, ...]) -> Table | None:
    if zones is None:
        return None
    names = (*(f"Inside {name}" for name in phases), "Along the edges", "Outside the support")
    figures = zip(names, zones.levels, zones.voxels, strict=True)
    rows = tuple((name, number(level, 3)) for name, level, voxels in figures if voxels)
    return Table("Where the misfit lies", ("", "Times the noise"), rows)


def bands_table(volumes: Volumes) -> Table:
    rows = tuple(
        (f"{below} to {below + 1}", *(f"{share:.2%}" for share in shares))
        for below, shares in enumerate(bands(volumes))
    )
    header = ("Interface", "Core", "Refined", "Outer")
    return Table("Transition band, as the share above each interface", header, rows)


def betti_table(betti: dict[str, tuple[int, ...]]) -> Table | None:
    names = ("Pieces (β₀)", "Loops (β₁)", "Cavities (β₂)")
    rows = tuple(zip(names, *(map(str, each) for each in betti.values()), strict=False))
    return Table("Betti numbers", ("", *map(str.title, betti)), rows) if betti else None


def scores_table(metrics: dict[str, dict[str, float]]) -> Table | None:
    rows = tuple(
        (label, *(number(each[key]) for each in metrics.values()))
        for key, label in _METRICS.items()
    )
    return Table("Against the truth", ("", *map(str.title, metrics)), rows) if metrics else None
