"""The measured numbers, in words."""

import math

from napari_edgerefine.measures.amounts import Amounts
from napari_edgerefine.numerals import number
from napari_edgerefine.refinement.report.context import Context
from napari_edgerefine.refinement.report.sections import Table


def amounts_table(amounts: Amounts, context: Context) -> Table:
    intervals = amounts.fraction_intervals(context.doubt)
    figures = (context.phase_names, amounts.fractions, intervals, amounts.specific_surfaces)
    rows = tuple(
        (
            name,
            f"{fraction:.2%}",
            "" if math.isnan(low) else f"{100 * low:.2f} to {100 * high:.2f}",
            "" if math.isnan(surface) else number(surface),
        )
        for name, fraction, (low, high), surface in zip(*figures, strict=True)
    )
    header = ("Phase", "Fraction", "95 % interval", f"Surface (1/{context.unit or 'px'})")
    return Table("Measured in the region", header, rows)
