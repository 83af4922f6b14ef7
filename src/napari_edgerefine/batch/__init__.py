"""One run for each of many files, frames or channels, with one summary table."""

from napari_edgerefine.batch.run import Item, batch_steps, closing_words
from napari_edgerefine.batch.saving import Saving
from napari_edgerefine.batch.summary import SUMMARY, Row

__all__ = ["SUMMARY", "Item", "Row", "Saving", "batch_steps", "closing_words"]
