"""The report of a refinement."""

from __future__ import annotations

import html
import json
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from napari_edgerefine.measures.amounts import Amounts
from napari_edgerefine.refinement.report import diagnostics, phrases
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.report.diagnosis import Remedy, diagnose, remark
from napari_edgerefine.refinement.report.measured import amounts_table
from napari_edgerefine.refinement.report.sections import (
    Bullets,
    Paragraph,
    Table,
    markdown_text,
)
from napari_edgerefine.refinement.verdict.acceptance import Acceptance
from napari_edgerefine.refinement.verdict.checks import run_checks
from napari_edgerefine.refinement.verdict.evidence import Evidence, Fit
from napari_edgerefine.refinement.verdict.rules import Check, objections

#: The layout of `Report.to_dict`. `files.saved.records` upgrades earlier ones.
REPORT_FORMAT = 2


@dataclass(frozen=True)
class Report:
    """The verdict with everything that it rests on.

    `metrics` (given a truth) and `betti` are keyed by "smooth", "control" or "refined". The Betti
    numbers are those of everything above the lowest phase. `remedy` is the change that `advice`
    calls for, if one would do, and `methods` says what was done with which settings.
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
    remedy: Remedy | None = None
    methods: str = ""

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
        """Each phase's share of the region, from the lowest phase up."""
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
        return [self._checks(), self.measured(), *self._diagnostics()]

    def measured(self) -> Table:
        return amounts_table(self._amounts, self.context)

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

    def _sections(self) -> list[Table | Bullets | Paragraph]:
        measured = self.measured()
        if not self.accepted:
            measured = replace(measured, title=f"{measured.title}, for the refused candidate")
        blur = phrases.blur(self.context)
        return [
            measured,
            *([Paragraph("Blur", blur)] if blur else []),
            *([Bullets("What to try", self.advice)] if self.advice else []),
            self._checks(),
            *self._diagnostics(),
            Bullets("Given and estimated", self.notes),
            *([Paragraph("Methods", self.methods)] if self.methods else []),
        ]

    def _checks(self) -> Table:
        return diagnostics.checks_table(self.checks, accepted=self.accepted)

    def _diagnostics(self) -> list[Table]:
        evidence = self.evidence
        tables = (
            diagnostics.fits_table(self.fits, evidence.held_out),
            diagnostics.phases_table(self.context, evidence.volumes, self.phase_volumes),
            diagnostics.pieces_table(evidence.pieces),
            diagnostics.zones_table(evidence.zones, self.context.phase_names),
            diagnostics.bands_table(evidence.volumes),
            diagnostics.betti_table(self.betti),
            diagnostics.scores_table(self.metrics),
        )
        return [table for table in tables if table is not None]


def conclude(evidence: Evidence, context: Context, acceptance: Acceptance) -> Report:
    """The verdict on a run, or on the summed evidence of its tiles."""
    checks = run_checks(evidence, context.circumstances, acceptance)
    failed = frozenset(check.name for check in objections(checks))
    found = diagnose(evidence, context, failed) if failed else remark(evidence, context)
    return Report(
        not failed,
        phrases.verdict(evidence, context, checks),
        checks,
        () if found is None else (found.advice,),
        evidence,
        context,
        remedy=None if found is None else found.remedy,
        methods=phrases.methods(context, acceptance, checks),
    )
