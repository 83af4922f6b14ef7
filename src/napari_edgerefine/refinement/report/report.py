"""The report of a refinement."""

from __future__ import annotations

import html
import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from napari_edgerefine.measures.amounts import Amounts, Doubt
from napari_edgerefine.refinement.calibration.record import Calibration
from napari_edgerefine.refinement.report import phrases
from napari_edgerefine.refinement.report.measured import amounts_table
from napari_edgerefine.refinement.report.notes import Note
from napari_edgerefine.refinement.report.sections import Bullets, Table, markdown_text, number
from napari_edgerefine.refinement.verdict.acceptance import Acceptance, bands
from napari_edgerefine.refinement.verdict.checks import Check, Circumstances, objections, run_checks
from napari_edgerefine.refinement.verdict.evidence import Evidence, Fit

#: The layout of `Report.to_dict`. `files.saved.records` upgrades earlier ones.
REPORT_FORMAT = 2
_METRICS = {
    "psnr": "PSNR (dB)",
    "ssim": "SSIM",
    "iou": "IoU",
    "dice": "Dice",
    "volume_matched_iou": "Volume-matched IoU",
    "edge_f1": "Edge-F1",
}


@dataclass(frozen=True)
class Context:
    """What a run was, as opposed to what it measured. `roles` says how each value was treated."""

    method: str
    physics: str
    checks_physics: bool
    spacing: tuple[float, ...]
    unit: str | None
    roles: tuple[str, ...]
    calibration: Calibration
    notes: tuple[Note, ...]
    split: bool = False
    #: Whether the region is the sample's own outline.
    outlined: bool = False
    doubt: Doubt | None = None
    #: Of given labels: the ids that were left as drawn, and whether they mark the lowest phase.
    unsupported: tuple[int, ...] | None = None
    dark: bool = False
    directions: float = 1.0

    @property
    def circumstances(self) -> Circumstances:
        calibration = self.calibration
        widths = calibration.parameters.get("sigma")
        fitted = any(note.topic == "parameter" for note in self.notes)
        return Circumstances(
            calibration.values,
            calibration.instrument.noise is None,
            tuple(phase for phase, role in enumerate(self.roles) if role == "fixed"),
            math.prod(widths) ** (1 / len(widths)) if fitted and widths else None,
            calibration.appearance is not None,
            self.directions,
        )


@dataclass(frozen=True)
class Report:
    """The verdict with everything that it rests on.

    `metrics` (given a truth) and `betti` are keyed by "smooth", "control" or "refined". The Betti
    numbers are those of everything above the lowest phase.
    """

    accepted: bool
    verdict: str
    checks: tuple[Check, ...]
    advice: tuple[str, ...]
    evidence: Evidence
    context: Context
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)
    betti: dict[str, tuple[int, ...]] = field(default_factory=dict)
    amounts: Amounts | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(note.text for note in self.context.notes)

    @property
    def phase_values(self) -> tuple[float, ...]:
        return self.context.calibration.values

    @property
    def phase_volumes(self) -> tuple[float, ...]:
        """The refined volume of each phase, in physical units."""
        return self._amounts.volumes

    @property
    def fractions(self) -> tuple[float, ...]:
        """Each phase's share of the region. The first is the porosity."""
        return self._amounts.fractions

    @property
    def fraction_intervals(self) -> tuple[tuple[float, float], ...]:
        """The low and the high end of each fraction, at 95 %."""
        return self._amounts.fraction_intervals(self.context.doubt)

    @property
    def specific_surfaces(self) -> tuple[float, ...]:
        """Each phase's interface with the others, over the volume of the region."""
        return self._amounts.specific_surfaces

    @property
    def _amounts(self) -> Amounts:
        voxel = math.prod(self.context.spacing)
        return self.amounts or Amounts(tuple(n * voxel for n in self.evidence.volumes.refined))

    @property
    def fits(self) -> dict[str, Fit]:
        names = ("smooth", "control", "refined", "truth")
        return {name: fit for name in names if (fit := getattr(self.evidence, name))}

    def tables(self) -> list[Table]:
        """The checks first, then the figures behind them."""
        tables = [self._checks(), self.measured(), self._fits(), self._phases(), self._bands()]
        if self.betti:
            names = ("Pieces (β₀)", "Loops (β₁)", "Cavities (β₂)")
            rows = zip(names, *(map(str, each) for each in self.betti.values()), strict=False)
            tables.append(Table("Betti numbers", ("", *map(str.title, self.betti)), tuple(rows)))
        if self.metrics:
            scores = tuple(
                (label, *(number(each[key]) for each in self.metrics.values()))
                for key, label in _METRICS.items()
            )
            tables.append(Table("Against the truth", ("", *map(str.title, self.metrics)), scores))
        return tables

    def measured(self) -> Table:
        return amounts_table(self._amounts, self.context.doubt, self.context.unit)

    def to_markdown(self) -> str:
        title = markdown_text(f"Edge refinement: {self.context.method}, {self.context.physics}")
        parts = [f"# {title}", f"**{markdown_text(self.verdict)}**"]
        return "\n\n".join(parts + [part.to_markdown() for part in self._sections()]) + "\n"

    def to_html(self, *, verdict: bool = True) -> str:
        lead = f"<p><b>{html.escape(self.verdict)}</b></p>" if verdict else ""
        return lead + "".join(part.to_html() for part in self._sections())

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types. The figures under "summary" are derived from the rest."""
        summary = {
            "phase_values": self.phase_values,
            "phase_volumes": self.phase_volumes,
            "fractions": self.fractions,
            "fraction_intervals": self.fraction_intervals,
            "specific_surfaces": self.specific_surfaces,
            "fits": {
                name: {"rmse": fit.rmse, "relative_rmse": fit.relative_rmse, "chi": fit.chi}
                for name, fit in self.fits.items()
            },
        }
        # JSON has no infinity, which is the PSNR of a perfect field.
        text = json.dumps({"format": REPORT_FORMAT, **asdict(self), "summary": summary})
        plain: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
        return plain

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def _sections(self) -> list[Table | Bullets]:
        checks, *figures = self.tables()
        advice = [Bullets("What to try", self.advice)] if self.advice else []
        return [checks, *advice, *figures, Bullets("Given and estimated", self.notes)]

    def _checks(self) -> Table:
        rows = []
        for check in self.checks:
            excused = check.excused or self.accepted
            result = "passed" if check.passed else "outweighed" if excused else "FAILED"
            limit = f"{check.relation} {number(check.limit)}"
            rows.append((check.name, number(check.value), limit, result))
        return Table("Checks", ("Check", "Value", "Limit", "Result"), tuple(rows))

    def _fits(self) -> Table:
        fits = self.fits
        rows = [
            (label, *(number(getattr(fit, key)) for fit in fits.values()))
            for key, label in (("rmse", "RMSE"), ("relative_rmse", "Relative RMSE"), ("chi", "χ"))
        ]
        if held := self.evidence.held_out:
            chis = {"control": held.control_chi, "refined": held.refined_chi}
            rows.append(("Held-out χ", *(number(chis.get(name)) for name in fits)))
        return Table("Data fit", ("", *map(str.title, fits)), tuple(rows))

    def _phases(self) -> Table:
        context, volumes = self.context, self.evidence.volumes
        voxel, ndim = math.prod(context.spacing), len(context.spacing)
        size = "Area" if ndim == 2 else "Volume"
        if context.unit:
            size += f" ({context.unit}{'²' if ndim == 2 else '³'})"
        rows = tuple(
            (
                f"{phase} ({role})",
                f"{number(context.calibration.start_values[phase])} → "
                f"{number(self.phase_values[phase])}",
                f"{number(volumes.smooth[phase] * voxel)} → {number(self.phase_volumes[phase])}",
            )
            for phase, role in enumerate(context.roles)
        )
        return Table("Phases, smooth → refined", ("Phase", "Value", size), rows)

    def _bands(self) -> Table:
        rows = tuple(
            (f"{below} to {below + 1}", *(f"{share:.2%}" for share in shares))
            for below, shares in enumerate(bands(self.evidence.volumes))
        )
        header = ("Interface", "Core", "Refined", "Outer")
        return Table("Transition band, as the share above each interface", header, rows)


def conclude(evidence: Evidence, context: Context, acceptance: Acceptance) -> Report:
    """The verdict on a run, or on the summed evidence of its tiles."""
    checks = run_checks(evidence, context.circumstances, acceptance)
    return Report(
        not objections(checks),
        phrases.verdict(evidence, checks, checks_physics=context.checks_physics),
        checks,
        phrases.fixed_value_advice(context.roles, checks)
        + phrases.advice(evidence, checks, checks_physics=context.checks_physics),
        evidence,
        context,
    )
