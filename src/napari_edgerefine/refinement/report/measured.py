"""The measured numbers, in words."""

import math

from napari_edgerefine.measures.amounts import Amounts, Doubt
from napari_edgerefine.refinement.report.sections import Table, number


def amounts_table(amounts: Amounts, doubt: Doubt | None, unit: str | None) -> Table:
    figures = (amounts.fractions, amounts.fraction_intervals(doubt), amounts.specific_surfaces)
    rows = tuple(
        (
            str(phase or "0 (porosity)"),
            f"{fraction:.2%}",
            "" if math.isnan(low) else f"{low:.2%} to {high:.2%}",
            "" if math.isnan(surface) else number(surface),
        )
        for phase, (fraction, (low, high), surface) in enumerate(zip(*figures, strict=True))
    )
    header = ("Phase", "Fraction", "95 % interval", f"Specific surface (1/{unit or 'px'})")
    return Table("Measured in the region", header, rows)
