import numpy as np
from scipy import ndimage

from napari_edgerefine import refine_image


def test_the_intervals_of_small_objects_match_their_scatter():
    random, (y, x) = np.random.default_rng(0), np.indices((160, 160))
    offsets = random.uniform(-0.5, 0.5, (2, 8, 8)).repeat(20, 1).repeat(20, 2)
    discs = np.clip(5.5 - np.hypot(y % 20 - 10 - offsets[0], x % 20 - 10 - offsets[1]), 0, 1)
    truth, widths = discs.sum() / 64, []
    for noise in (0.03, 0.12):
        image = ndimage.gaussian_filter(discs, 1.3) + random.normal(0, noise, discs.shape)
        outcome = refine_image(image, spacing=1e-3, levels=2)
        low, area, high = (outcome.table()[f"area{end}"] * 1e6 for end in ("_low", "", "_high"))
        assert np.mean((low < truth) & (truth < high)) >= 0.88
        widths.append(np.mean(high - low))
        assert widths[-1] < 2.5 * 2 * 1.96 * area.std()
        low, high = outcome.report.fraction_intervals[1]
        assert low < discs.mean() < high
    assert widths[1] > 2 * widths[0]
