"""The changes of a repair as a CSV file."""

from collections.abc import Sequence

from napari_edgerefine.arrays import Array
from napari_edgerefine.files.exports.spreadsheets import Cell, csv_text
from napari_edgerefine.topology.proposals import Proposal


def change_table(proposal: Proposal, accepted: Array) -> str:
    axes = "zyx"[-len(proposal.given.shape) :]
    rows: list[Sequence[Cell]] = [("change", "confidence", "made", "voxels", "label", *axes)]
    for one, made in zip(proposal.changes, accepted, strict=True):
        facts = one.kind.value, round(one.confidence, 3), "yes" if made else "no", one.voxels.size
        rows.append((*facts, one.label, *one.position))
    return csv_text(rows)
