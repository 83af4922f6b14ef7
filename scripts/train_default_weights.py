"""Train the shipped repair weights on procedural shapes; no real data are read.

    python scripts/train_default_weights.py 2 --out repair2d.safetensors

The file is rewritten whenever the loss on held-out procedural labels improves.
"""

import argparse
from pathlib import Path

import numpy as np

from napari_edgerefine.topology.model import Model
from napari_edgerefine.topology.shapes import KINDS, roughened
from napari_edgerefine.topology.training import Trainer, Training

# Steps and learning rate. Each round continues the last on new labels; its number is its seed.
ROUNDS = {2: [(22_000, None)], 3: [(5_500, None), (3_200, 0.003)]}
LABELS = {2: 3000, 3: 400}
SIDE = {2: 192, 3: 64}
SHARES = {
    2: {"vessels": 0.45, "membranes": 0.41, "blobs": 0.07, "assorted": 0.07},
    3: {"vessels": 0.66, "membranes": 0.18, "blobs": 0.08, "assorted": 0.08},
}


def procedural_labels(ndim: int, count: int, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(SHARES[ndim]), count, p=list(SHARES[ndim].values()))
    labels = (KINDS[kind]((SIDE[ndim],) * ndim, rng) for kind in kinds)
    return [roughened(label, rng) if rng.random() < 0.4 else label for label in labels]


def train_round(ndim: int, number: int, initial: Model | None, out: Path) -> Model | None:
    steps, rate = ROUNDS[ndim][number]
    settings = Training(steps, "scratch", 0.08, rate, seed=number, bfloat16=True)
    labels = procedural_labels(ndim, LABELS[ndim], number)
    trainer, saved = Trainer(labels, settings, initial=initial, device="cpu"), None
    for _ in trainer.steps():
        if trainer.best is not saved:
            saved = trainer.best
            saved.save(out, overwrite=True)
            print("step {}: validation loss {:.5f}".format(*trainer.validation[-1]), flush=True)
    return saved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ndim", type=int, choices=(2, 3))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")
    arguments = parser.parse_args()
    if arguments.out.exists() and not arguments.overwrite:
        parser.error(f"{arguments.out} exists; add --overwrite to replace it")
    model = None
    for number in range(len(ROUNDS[arguments.ndim])):
        model = train_round(arguments.ndim, number, model, arguments.out)


if __name__ == "__main__":
    main()
