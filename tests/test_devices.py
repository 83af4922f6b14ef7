import numpy as np
import pytest
import torch

from napari_edgerefine import (
    Acceptance,
    InputError,
    LevelSet,
    PhaseField,
    TVSharpen,
    devices,
    refine,
)

ACCELERATORS = [
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")),
    pytest.param(
        "mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS")
    ),
]


def test_auto_passes_over_a_device_on_which_the_operator_fails(monkeypatch):
    def trial(device):
        if device.type == "cuda":
            raise NotImplementedError("no sparse products here")

    monkeypatch.setattr(devices, "_accelerators", lambda: [torch.device("cuda")])
    assert devices.choose_device("auto", trial).type == "cpu"
    assert devices.choose_device("auto", lambda device: None).type == "cuda"


def test_an_unknown_device_is_named(blurred_scene):
    problem, smooth, _ = blurred_scene()
    with pytest.raises(InputError, match="'abacus' cannot be used"):
        refine(problem, smooth, device="abacus")


@pytest.mark.parametrize(
    "method",
    [
        LevelSet(steps=4),
        LevelSet(steps=4, free_phases=(2,)),
        LevelSet(steps=4, representation="grid"),
        PhaseField(steps=4),
        TVSharpen(steps=4),
    ],
)
def test_every_tensor_is_made_on_the_chosen_device(scanned_scene, method):
    """A tensor on the default device would be a meta tensor here, and mixing it in would raise."""
    problem, smooth, _ = scanned_scene("three_phases", (8, 56, 56))
    options = {"levels": 3, "acceptance": Acceptance(always_hold_out=True), "device": "cpu"}
    with torch.device("meta"):
        outcome = refine(problem, smooth, method, **options)
    np.testing.assert_array_equal(outcome.labels, refine(problem, smooth, method, **options).labels)


@pytest.mark.parametrize("device", ACCELERATORS)
def test_an_accelerator_agrees_with_the_cpu(blurred_scene, device):
    problem, smooth, _ = blurred_scene(shape=(24, 48, 48))
    here, there = (refine(problem, smooth, device=name) for name in ("cpu", device))
    assert here.accepted == there.accepted
    assert (here.labels == there.labels).mean() > 0.999
