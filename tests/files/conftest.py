import itertools
import json

import h5py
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


@pytest.fixture
def save_mat_7_3():
    """Like `savemat`, in MATLAB's HDF5 layout: transposed matrices, and text as UTF-16."""

    def fill(group, content):
        for name, value in content.items():
            if isinstance(value, dict):
                fill(group.create_group(name), value)
                continue
            text = isinstance(value, str)
            values = np.array(list(map(ord, value)), np.uint16) if text else np.asarray(value)
            group[name] = np.atleast_2d(values).T
            group[name].attrs["MATLAB_class"] = np.bytes_("char" if text else values.dtype.name)

    def save(path, content):
        with h5py.File(path, "w", userblock_size=512) as file:
            fill(file, content)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

    return save
