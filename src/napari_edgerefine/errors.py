"""The errors that this package raises on purpose."""

import logging


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class DivergedError(ArithmeticError):
    """A fit that produced NaN or infinity."""


def explain(error: Exception) -> str:
    """What to tell the user about a failure."""
    if isinstance(error, InputError | DivergedError | OSError):
        return str(error)
    # On the CPU, torch reports a failed allocation as a plain RuntimeError.
    if isinstance(error, MemoryError) or any(
        sign in str(error) for sign in ("out of memory", "can't allocate memory", "bad_alloc")
    ):
        return "Out of memory. Pick a smaller region or a coarser level, or close other programs."
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return f"Unexpected {type(error).__name__}: {error}"
