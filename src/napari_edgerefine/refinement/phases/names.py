"""What phases are called in reports, tables and the dock."""

from collections.abc import Sequence


def phase_names(
    given: Sequence[str], count: int, *, outlined: bool = False, dark: bool = False
) -> tuple[str, ...]:
    """One name for each phase, from the lowest up. Those not `given`, or empty, get a default.

    Within a sample's `outlined` body the lowest phase is pores. Given labels may mark `dark`
    objects.
    """
    usual = ("pores", "solid") if outlined else ("background", "object")
    if count > 2:
        defaults = (usual[0], *(f"phase {phase}" for phase in range(1, count)))
    else:
        defaults = ("object", "background") if dark else usual
    own = (*given, *("",) * count)
    return tuple(name or default for name, default in zip(own, defaults, strict=False))
