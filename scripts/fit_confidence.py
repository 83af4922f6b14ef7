"""Print the coefficients of `topology.confidence`, fitted on simulated scenes.

python -m scripts.fit_confidence
"""

from collections import defaultdict
from itertools import chain

import numpy as np
from scipy import optimize

from napari_edgerefine.measures.extent import grown
from napari_edgerefine.progress import finish
from napari_edgerefine.topology.confidence import family, features
from napari_edgerefine.topology.contrast import contrast_map
from napari_edgerefine.topology.drafts import draft_steps
from napari_edgerefine.topology.edits import Kind
from napari_edgerefine.topology.prediction import Networks
from napari_edgerefine.topology.scale import Scale
from scripts.pictures import scenes

SEED = 1


def is_right(edit, label, near):
    """A link may stray by a voxel, but not all along."""
    if edit.kind is Kind.JOIN:
        return near.flat[edit.core].all() and label.flat[edit.core].any()
    return (label.flat[edit.core].mean() > 0.5) == edit.kind.adds


def fit(examples):
    networks, rows = {ndim: Networks(ndim, None, "cpu") for ndim in (2, 3)}, defaultdict(list)
    for given, image, label in examples:
        scale, near = Scale(given.shape, 0, (1,) * given.ndim), grown(label)
        seen = contrast_map(image[None], given)
        for contrast in (None,) if seen is None else (None, seen):
            answer = finish(networks[given.ndim].answer_steps(given, contrast))
            draft = finish(draft_steps(given, answer, scale, contrast, None, False))
            for edit in draft.edits[: draft.asked]:
                known = features(edit, given, answer, contrast)
                sign = 1 if is_right(edit, label, near) else -1
                rows[family(edit), contrast is not None].append(sign * known)
    for key, signed in sorted(rows.items()):
        found = optimize.minimize(loss, np.zeros(len(signed[0])), (np.array(signed),))
        print(f"{key}: {tuple(found.x.round(2).tolist())},")


def loss(coefficients, signed):
    return np.logaddexp(0, -signed @ coefficients).sum() + coefficients @ coefficients


if __name__ == "__main__":
    rng = np.random.default_rng(SEED)
    fit(chain(scenes(2, 200, rng), scenes(3, 60, rng)))
