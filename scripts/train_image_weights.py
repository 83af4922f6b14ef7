"""Train the shipped weights that read the image too. They start from the shipped repair weights.

python -m scripts.train_image_weights 2 --out image2d.safetensors
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from napari_edgerefine.topology.contrast import contrast_map
from napari_edgerefine.topology.examples import CROP, loss_weights
from napari_edgerefine.topology.model import Model
from napari_edgerefine.topology.muon import Muon
from scripts.pictures import crops, scenes

SEED = 0
SCENES = {2: 2600, 3: 420}
STEPS = {2: 7000, 3: 1600}
BATCH = {2: 8, 3: 4}
RATE = {2: 0.006, 3: 0.003}


def examples(ndim, rng):
    """An array of (map, contrast, label, weight)."""
    pool = []
    for given, image, label in scenes(ndim, SCENES[ndim], rng):
        if (contrast := contrast_map(image[None], given)) is not None:
            pool.append(np.array([given, contrast, label, loss_weights(label)], np.float16))
    return np.array(pool)


def train(ndim):
    rng, steps = np.random.default_rng(SEED), STEPS[ndim]
    pool, weights = examples(ndim, rng), Model.default(ndim).weights
    stem = weights["stem.weight"]
    weights["stem.weight"] = np.concatenate([stem, 0 * stem[:, :1]], axis=1)
    network = Model(ndim, weights, {}).network(reads_image=True).place(torch.device("cpu"))
    optimiser, losses = Muon(network), []
    for step in range(steps):
        given, label, weight = crops(pool, BATCH[ndim], CROP[ndim], rng).split([2, 1, 1], dim=1)
        network.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(given)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, label, weight)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step(RATE[ndim] * min((step + 1) / 30, 1) * (1 - step / steps))
        losses.append(loss.item())
        if len(losses) % (steps // 10) == 0:
            print(f"step {len(losses)}: loss {np.mean(losses[-steps // 10 :]):.4f}", flush=True)
    return Model.of(network, {"step": steps, "seed": SEED, "reads_image": True})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ndim", type=int, choices=(2, 3))
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists; choose another name")
    train(arguments.ndim).save(arguments.out)


if __name__ == "__main__":
    main()
