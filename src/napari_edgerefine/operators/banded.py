"""Products of a field with one banded matrix per axis, as batches of small dense ones."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.buffers import empty, room
from napari_edgerefine.deferred import torch


class _Run(NamedTuple):
    """Blocks of one shape, each as many columns beyond the last as it has rows."""

    rows: slice
    columns: slice
    entries: torch.Tensor


#: One matrix per axis, as dense blocks that cover its band.
Bands: TypeAlias = list[list[_Run]]


def cut_up(matrix: Array, device: torch.device, height: int) -> list[_Run]:
    """Cut a SciPy sparse matrix or a dense one into blocks of rows, without their zero columns."""
    from scipy import sparse

    banded, blocks = sparse.csr_array(matrix), []
    for top in range(0, banded.shape[0], height):
        ends = banded.indptr[top : top + height + 1]
        used, values = (part[ends[0] : ends[-1]] for part in (banded.indices, banded.data))
        first = int(used.min()) if used.size else 0
        block = np.zeros((len(ends) - 1, used.max(initial=first) - first + 1), np.float32)
        block[np.repeat(np.arange(len(block)), np.diff(ends)), used - first] = values
        blocks.append((top, first, block))
    runs = []
    for _, alike in groupby(blocks, lambda each: (each[0] - each[1], each[2].shape)):
        tops, firsts, entries = zip(*alike, strict=True)
        rows = slice(tops[0], tops[-1] + entries[0].shape[0])
        columns = slice(firsts[0], firsts[-1] + entries[0].shape[1])
        runs.append(_Run(rows, columns, torch.from_numpy(np.stack(entries)).to(device)))
    return runs


def multiply(bands: Bands, values: torch.Tensor) -> torch.Tensor:
    """Apply one matrix per axis.

    Each pass reads the last axis and writes it first. So no transposed copy is made, and the axes
    end in their first order.
    """
    for runs in reversed(bands):
        lines = values.reshape(-1, values.shape[-1]).T
        values = _product(runs, lines).view(-1, *values.shape[:-1])
    return values


def _product(runs: list[_Run], lines: torch.Tensor) -> torch.Tensor:
    shape, first = (runs[-1].rows.stop, lines.shape[1]), runs[0].entries
    # On a small field, the views of the general case would double the time.
    if first.shape[1:] == (shape[0], lines.shape[0]):
        return torch.mm(first[0], lines, out=room(shape, lines))
    result = empty(shape, lines)
    for rows, columns, entries in runs:
        count, height, width = entries.shape
        windows = lines[columns].unfold(0, width, height).mT
        torch.bmm(entries, windows, out=result[rows].view(count, height, -1))
    return result
