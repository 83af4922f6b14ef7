"""Units of length, as file formats spell them."""

from collections.abc import Sequence

# Symbol: (metres, the name in OME-Zarr, other spellings)
_LENGTHS = {
    "pm": (1e-12, "picometer", ()),
    "Å": (1e-10, "angstrom", ("Ångström",)),
    "nm": (1e-9, "nanometer", ("nanometre",)),
    "µm": (1e-6, "micrometer", ("micrometre", "micron", "microns", "um", "\\u00b5m")),
    "mm": (1e-3, "millimeter", ("millimetre",)),
    "cm": (1e-2, "centimeter", ("centimetre",)),
    "m": (1.0, "meter", ("metre",)),
}
_SYMBOLS = {
    spelling.casefold(): symbol
    for symbol, (_, name, others) in _LENGTHS.items()
    for spelling in (symbol, name, *others)
}
_NO_UNIT = ("", "pixel", "pixels", "px", "unknown")


def symbol(unit: str | None) -> str | None:
    """The usual symbol of a unit; None for pixels, and other names as they are."""
    if unit is None or unit.strip().casefold() in _NO_UNIT:
        return None
    return _SYMBOLS.get(unit.strip().casefold(), unit)


def is_length(unit: str | None) -> bool:
    return symbol(unit) in _LENGTHS


def long_name(unit: str) -> str:
    known = _LENGTHS.get(symbol(unit) or "")
    return known[1] if known else unit


def converted(sizes: Sequence[float], unit: str | None, wanted: str | None) -> tuple[float, ...]:
    """Sizes in the wanted unit; unchanged unless both units are known lengths."""
    old, new = (_LENGTHS.get(symbol(name) or "") for name in (unit, wanted))
    factor = old[0] / new[0] if old and new else 1.0
    return tuple(float(size) * factor for size in sizes)
