"""The errors that this package raises on purpose."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class DivergedError(ArithmeticError):
    """A fit that produced NaN or infinity."""
