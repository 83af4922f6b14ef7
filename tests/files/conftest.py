import itertools
import json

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


@pytest.fixture
def wrong_values():
    """Copies of a JSON object, with each of its values in turn replaced by something odd."""
    odd = itertools.cycle([None, -1, 1e308, 10**400, "x", "", [], [[1]], {}, {"a": 1}, True])

    def replaced(node):
        for key, value in node.items():
            inner = replaced(value) if isinstance(value, dict) else ()
            for wrong in (*itertools.islice(odd, 4), *inner):
                yield {**node, key: wrong}

    return lambda values: [json.dumps(variant).encode() for variant in replaced(values)]
