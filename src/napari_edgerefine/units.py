"""Units of length, as file formats and people spell them."""

import re
import unicodedata
from collections.abc import Sequence

from napari_edgerefine.errors import InputError

# Symbol: (metres, the name in OME-Zarr, other spellings)
_LENGTHS = {
    "pm": (1e-12, "picometer", ()),
    "Å": (1e-10, "angstrom", ("Ångström", "Ångstrom", "angstroem", "A")),
    "nm": (1e-9, "nanometer", ()),
    "µm": (1e-6, "micrometer", ("micron", "um")),
    "mm": (1e-3, "millimeter", ()),
    "cm": (1e-2, "centimeter", ()),
    "dm": (1e-1, "decimeter", ()),
    "m": (1.0, "meter", ()),
    "km": (1e3, "kilometer", ()),
    "in": (0.0254, "inch", ("inches",)),
}
_NO_UNIT = ("", "pixel", "px", "voxel", "unknown", "dimensionless")


def _key(unit: str) -> str:
    """The same for all spellings that differ in case, number, code point or ImageJ's escapes."""
    text = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), unit.strip())
    text = unicodedata.normalize("NFKC", text).casefold().replace("metre", "meter")
    # "ms" and "mms" are no plurals.
    return text.removesuffix("s") if len(text) > 3 else text


_SYMBOLS: dict[str, str | None] = dict.fromkeys(_NO_UNIT) | {
    _key(spelling): symbol
    for symbol, (_, name, others) in _LENGTHS.items()
    for spelling in (symbol, name, *others)
}


def symbol(unit: str | None) -> str | None:
    """The usual symbol of a unit; None for pixels, and other names as they are."""
    return None if unit is None else _SYMBOLS.get(_key(unit), unit)


def is_length(unit: str | None) -> bool:
    return symbol(unit) in _LENGTHS


def long_name(unit: str) -> str:
    known = _LENGTHS.get(symbol(unit) or "")
    return known[1] if known else unit


def factor(unit: str | None, wanted: str | None) -> float:
    """How many of `wanted` make one `unit`. A size without a unit is in that of the other."""
    old, new = symbol(unit), symbol(wanted)
    if old is None or new is None or old == new:
        return 1.0
    if unknown := [name for name in (old, new) if name not in _LENGTHS]:
        raise InputError(
            f"Sizes in {old} cannot be converted to {new}, since the unit {unknown[0]!r} is "
            f"unknown. Give the voxel size in one of {', '.join(_LENGTHS)}."
        )
    return float(f"{_LENGTHS[old][0] / _LENGTHS[new][0]:.15g}")


def converted(sizes: Sequence[float], unit: str | None, wanted: str | None) -> tuple[float, ...]:
    return tuple(float(size) * factor(unit, wanted) for size in sizes)
