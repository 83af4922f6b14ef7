import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from napari_edgerefine.errors import InputError
from napari_edgerefine.topology import Model, repair
from napari_edgerefine.topology.model import FORMAT, SHIPPED


@pytest.mark.parametrize("ndim", [2, 3])
def test_shipped_weights_are_small_and_trained_from_scratch(ndim):
    assert (SHIPPED / f"repair{ndim}d.safetensors").stat().st_size <= 3e6
    assert Model.default(ndim).record["settings"]["start"] == "scratch"


def test_saving_keeps_everything_and_overwrites_nothing(tmp_path):
    model, path = Model.default(2), tmp_path / "mine.safetensors"
    model.save(path)
    loaded = Model.load(path)
    assert (loaded.ndim, loaded.record) == (2, model.record)
    np.testing.assert_equal(loaded.weights, model.weights)
    with pytest.raises(InputError, match="exists"):
        Model.default(3).save(path)
    assert Model.load(path).ndim == 2


@pytest.mark.parametrize(
    ("about", "value", "message"),
    [
        (None, 0, "does not hold repair weights"),
        ([], 0, "does not hold repair weights"),
        ({"version": 2}, 0, "version 2"),
        ({"version": 1, "ndim": 4, "record": {}}, 0, "4-D"),
        ({"version": 1, "ndim": 2, "record": {}}, np.nan, "NaN"),
        ({"version": 1, "ndim": 2, "record": {}}, 0, "do not fit"),
    ],
)
def test_foreign_weights_are_named(tmp_path, about, value, message):
    metadata = None if about is None else {FORMAT: json.dumps(about)}
    save_file({"w": np.full(3, value, "f2")}, tmp_path / "w", metadata)
    with pytest.raises(InputError, match=message):
        repair(np.zeros((8, 8)), Model.load(tmp_path / "w"))


def test_missing_and_cut_files_are_named(tmp_path):
    (tmp_path / "cut").write_bytes((SHIPPED / "repair2d.safetensors").read_bytes()[:9000])
    for path in (tmp_path / "cut", tmp_path / "missing", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            Model.load(path)
