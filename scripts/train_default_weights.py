"""Train the shipped repair weights on procedural shapes; no real data are read.

    python scripts/train_default_weights.py 2 --out repair2d.safetensors

The file is rewritten whenever the loss on held-out procedural labels improves.
"""

import argparse
from pathlib import Path

import numpy as np

from napari_edgerefine.topology.shapes import KINDS, roughened
from napari_edgerefine.topology.training import Trainer, Training

SEED = 0
STEPS = {2: 22_000, 3: 40_000}
LABELS = {2: 3000, 3: 1200}
SIDE = {2: 192, 3: 64}
SHARES = {
    2: {"vessels": 0.45, "membranes": 0.41, "blobs": 0.07, "assorted": 0.07},
    3: {"arteries": 0.4, "vessels": 0.28, "membranes": 0.14, "blobs": 0.1, "assorted": 0.08},
}


def procedural_labels(ndim: int, count: int, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(SHARES[ndim]), count, p=list(SHARES[ndim].values()))
    labels = (KINDS[kind]((SIDE[ndim],) * ndim, rng) for kind in kinds)
    return [roughened(label, rng) if rng.random() < 0.4 else label for label in labels]


def train(ndim: int, out: Path) -> None:
    settings = Training(STEPS[ndim], "scratch", held_out=0.08, seed=SEED, bfloat16=True)
    labels = procedural_labels(ndim, LABELS[ndim], SEED)
    trainer, saved = Trainer(labels, settings, device="cpu"), None
    for _ in trainer.steps():
        if trainer.best is not saved:
            saved = trainer.best
            saved.save(out, overwrite=True)
            print("step {}: validation loss {:.5f}".format(*trainer.validation[-1]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ndim", type=int, choices=(2, 3))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")
    arguments = parser.parse_args()
    if arguments.out.exists() and not arguments.overwrite:
        parser.error(f"{arguments.out} exists; add --overwrite to replace it")
    train(arguments.ndim, arguments.out)


if __name__ == "__main__":
    main()
