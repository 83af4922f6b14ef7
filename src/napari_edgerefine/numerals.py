"""Numbers as people read them: 10130 and 0.00042, never 1.013e+04."""

import math
from collections.abc import Iterable

import numpy as np

#: Outside this range, the zeros would be harder to count than an exponent is to read.
_PLAIN = (1e-4, 1e9)


def number(value: float | None, digits: int = 4) -> str:
    """With so many significant digits, and all of those before the point. None is no text."""
    if value is None:
        return ""
    size = abs(value)
    if size and not _PLAIN[0] <= size < _PLAIN[1]:
        return f"{value:.{digits}g}"
    whole = math.floor(math.log10(size)) + 1 if size else 1
    return np.format_float_positional(
        value + 0.0, max(digits, whole), unique=False, fractional=False, trim="-"
    )


def listed(values: Iterable[float], digits: int = 4) -> str:
    return ", ".join(number(value, digits) for value in values)


def with_margin(value: float, margin: float) -> str:
    """Such as "48.2 ± 1.3": the margin to two digits, and the value to the same place."""
    if not 0 < margin < math.inf:
        return number(value)
    if not _PLAIN[0] <= abs(value) < _PLAIN[1]:
        return f"{number(value)} ± {number(margin, 2)}"
    places = 1 - math.floor(math.log10(margin))
    return " ± ".join(f"{round(each, places):.{max(places, 0)}f}" for each in (value, margin))
