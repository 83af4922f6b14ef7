"""PNG, BMP and JPEG."""

from pathlib import Path

import numpy as np
import PIL.Image

from napari_edgerefine.files.formats.colours import through_palette, without_grey_samples
from napari_edgerefine.files.formats.stored import Stored, in_memory


def describe(path: Path, part: str | None) -> Stored:
    with PIL.Image.open(path) as picture:
        if picture.mode == "P":
            palette = np.zeros((256, 3), np.uint8)
            entries = np.reshape(picture.getpalette() or [], (-1, 3))
            palette[: len(entries)] = entries
            return through_palette(in_memory(np.asarray(picture)), palette)
        if len(picture.getbands()) == 1:
            return in_memory(np.asarray(picture))
        if picture.format == "PNG":
            # Pillow would cut 16-bit samples to 8 bits.
            from imagecodecs import png_decode

            pixels = png_decode(path.read_bytes())
        else:
            pixels = np.asarray(picture.convert("RGB"))
    return without_grey_samples(in_memory(pixels, "YXS"))
