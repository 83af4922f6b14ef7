"""Products of a field with one banded matrix per axis, as batches of small dense ones."""

from __future__ import annotations

from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from napari_edgerefine.arrays import Array
from napari_edgerefine.buffers import empty, multiply_into, room
from napari_edgerefine.deferred import torch


class _Block(NamedTuple):
    rows: slice
    columns: slice
    entries: Array

    def pattern(self) -> tuple[int, ...]:
        return (self.rows.start - self.columns.start, *self.entries.shape)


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

    banded = sparse.csr_array(matrix)
    size = banded.shape[0]
    blocks = [_block(banded, top, min(top + height, size)) for top in range(0, size, height)]
    groups = [list(alike) for _, alike in groupby(blocks, _Block.pattern)]
    runs = []
    for lone, neighbours in groupby(groups, lambda group: len(group) == 1):
        found = list(neighbours)
        if lone:  # The band is uneven at its ends, where one taller block saves calls.
            found = [[_block(banded, found[0][0].rows.start, found[-1][0].rows.stop)]]
        runs += [_run(group, device) for group in found]
    return runs


def _block(banded: Any, top: int, bottom: int) -> _Block:
    ends = banded.indptr[top : bottom + 1]
    used, values = (part[ends[0] : ends[-1]] for part in (banded.indices, banded.data))
    first, last = (int(used.min()), int(used.max())) if used.size else (0, 0)
    entries = np.zeros((bottom - top, last - first + 1), np.float32)
    entries[np.repeat(np.arange(bottom - top), np.diff(ends)), used - first] = values
    return _Block(slice(top, bottom), slice(first, last + 1), entries)


def _run(blocks: list[_Block], device: torch.device) -> _Run:
    first, last = blocks[0], blocks[-1]
    return _Run(
        slice(first.rows.start, last.rows.stop),
        slice(first.columns.start, last.columns.stop),
        torch.from_numpy(np.stack([block.entries for block in blocks])).to(device),
    )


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
        if count == 1:
            multiply_into(result[rows], entries[0], lines[columns])
        else:
            windows = lines[columns].unfold(0, width, height).mT
            multiply_into(result[rows].view(count, height, -1), entries, windows)
    return result
