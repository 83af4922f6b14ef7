from concurrent.futures import ThreadPoolExecutor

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
    refine_image,
    samples,
)
from napari_edgerefine.refinement import run


def works(name):
    """Hosted macOS runners report MPS, and then fail on it."""
    try:
        return bool(devices.choose_device(name, lambda on: torch.arange(4.0, device=on).sqrt()))
    except InputError:
        return False


@pytest.fixture
def accelerator(monkeypatch):
    """A second device, which is the CPU under another index."""
    monkeypatch.setattr(devices, "_accelerators", lambda: ["cpu:1"])
    return torch.device("cpu:1")


def sound(device):
    return torch.ones(3)


def test_auto_takes_a_sound_accelerator(accelerator):
    assert devices.choose_device("auto", sound) == accelerator


@pytest.mark.parametrize("answer", [torch.zeros(3), torch.full((3,), torch.nan), None])
def test_auto_passes_over_a_device_that_is_wrong_or_fails(accelerator, answer):
    def trial(device):
        if device == accelerator and answer is None:
            raise NotImplementedError("no sparse products here")
        return answer if device == accelerator else torch.ones(3)

    assert devices.choose_device("auto", trial) == torch.device("cpu")
    with pytest.raises(InputError, match=r"differs from the CPU|no sparse"):
        devices.choose_device("cpu:1", trial)


def test_auto_counts_the_memory_of_the_device(accelerator, monkeypatch):
    monkeypatch.setattr(devices, "_free_bytes", lambda device: 1e9)
    assert devices.choose_device("auto", sound, 10**8) == accelerator
    assert devices.choose_device("auto", sound, 10**10) == torch.device("cpu")


def test_a_fault_midway_is_repeated_on_the_cpu(accelerator, blurred_scene, monkeypatch):
    problem, smooth, _ = blurred_scene()
    expected, calibrate, asked = refine(problem, smooth, device="cpu"), run.calibrate_steps, []

    def short_of_memory(*arguments, **keywords):
        asked.append(arguments[6])
        yield from ()
        if asked[-1] != "cpu":
            raise torch.OutOfMemoryError("out of memory")
        return (yield from calibrate(*arguments, **keywords))

    monkeypatch.setattr(run, "calibrate_steps", short_of_memory)
    np.testing.assert_array_equal(refine(problem, smooth).candidate, expected.candidate)
    assert asked == ["auto", "cpu"]
    with pytest.raises(torch.OutOfMemoryError):
        refine(problem, smooth, device="cpu:1")


def test_mps_serves_one_thread(monkeypatch):
    monkeypatch.setattr(devices, "_accelerators", lambda: ["mps"])
    monkeypatch.setattr(devices, "_free_bytes", lambda device: 1e9)
    monkeypatch.setattr(devices, "_MPS_OWNER", [])
    with ThreadPoolExecutor(1) as other:
        assert other.submit(devices.choose_device, "auto", sound).result().type == "mps"
        assert devices.choose_device("auto", sound).type == "cpu"
    assert devices.choose_device("auto", sound).type == "mps"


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


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_accelerator_agrees_with_the_cpu(blurred_scene, device):
    if not works(device):
        pytest.skip(f"no working {device}")
    problem, smooth, _ = blurred_scene(shape=(24, 48, 48))
    here, there = (refine(problem, smooth, device=name) for name in ("cpu", device))
    assert here.accepted == there.accepted
    assert (here.labels == there.labels).mean() > 0.999


def test_the_survey_of_an_image_stays_on_the_chosen_device():
    image = samples.load("nuclei").data[:96, :96]
    with torch.device("meta"):
        outcome = refine_image(image, device="cpu")
    np.testing.assert_array_equal(outcome.labels, refine_image(image, device="cpu").labels)
