import numpy as np
import pytest

PIECES = [b"", b",", b";", b'"', b"\n", b"-", b"0", b"9e999", b"null", b"[]", b"\xff", b"\0", b"x"]


@pytest.fixture
def mutations():
    """Seeded copies of some bytes, each with a few short stretches replaced."""

    def mutate(content, count):
        rng = np.random.default_rng(0)
        for _ in range(count):
            changed = bytearray(content)
            for start in rng.integers(len(content), size=rng.integers(1, 3)):
                changed[start : start + rng.integers(4)] = PIECES[rng.integers(len(PIECES))]
            yield bytes(changed)

    return mutate
