import numpy as np
import pytest
import torch

from napari_edgerefine.errors import InputError
from napari_edgerefine.topology import Trainer, Training, train
from napari_edgerefine.topology.examples import Examples
from napari_edgerefine.topology.shapes import KINDS, membranes

LABELS = [membranes((100, 100), np.random.default_rng(seed), cell=30) for seed in range(3)]


def test_training_learns_and_a_cancelled_run_keeps_its_best_weights():
    trainer = Trainer(LABELS, Training(steps=100, start="scratch"))
    job = trainer.steps()
    while len(trainer.losses) < 42:
        next(job)
    job.close()
    step, lowest = min(trainer.validation, key=lambda entry: entry[1])
    assert lowest < 0.9 * trainer.validation[0][1]
    assert trainer.best.record["step"] == step


def test_a_seed_repeats_a_run_and_the_global_generator_is_left_alone():
    state = torch.get_rng_state()
    first, second = (train(LABELS[0], Training(steps=2, start="scratch")) for _ in range(2))
    assert first.record["step"] > 0
    np.testing.assert_equal(first.weights, second.weights)
    assert torch.equal(state, torch.get_rng_state())


def test_a_volume_smaller_than_a_crop_trains():
    label = membranes((12, 30, 30), np.random.default_rng(0), cell=12)
    assert train(label, Training(steps=1)).ndim == 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(128, 128), (40, 40, 40)])
def test_examples_are_faulty_probabilities_of_their_labels(kind, shape):
    rng = np.random.default_rng(1)
    given, label, weight = Examples([KINDS[kind](shape, rng)]).batch(12, rng)
    assert 0 <= given.min() <= given.max() <= 1
    assert ((given > 0.5) != label).any()
    assert given[label == 1].mean() > 3 * given[label == 0].mean()
    assert weight[label == 1].mean() > weight[label == 0].mean()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "at least one"),
        ([LABELS[0], np.ones((4, 4, 4))], "mix"),
        (np.zeros((50, 50)), "foreground"),
        (LABELS[0] + 1, "0 is background"),
        (0.7 * LABELS[0], "Threshold"),
        (np.pad([[1]], 9), "too small"),
    ],
)
def test_unusable_labels_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        Trainer(labels)


def test_examples_show_all_classes_together_and_each_alone():
    classes = np.zeros((96, 96), np.uint8)
    classes[10:20], classes[20:50] = 3, 7
    examples = Examples(Trainer([classes, classes])._labels)
    areas = examples.batch(30, np.random.default_rng(0))[1].sum(axis=(1, 2, 3))
    assert set(areas / 96) == {10, 30, 40}
