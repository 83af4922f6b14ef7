"""Every score that a report shows."""

from numpy.typing import ArrayLike

from napari_edgerefine.metrics.overlap import dice, iou, mcc, volume_matched_iou
from napari_edgerefine.metrics.pairs import pair, unit_pair
from napari_edgerefine.metrics.similarity import edge_f1, psnr, ssim


def score(field: ArrayLike, truth: ArrayLike, threshold: float | None = None) -> dict[str, float]:
    """PSNR, SSIM, IoU, Dice, MCC, volume-matched IoU and Edge-F1 of a field.

    Masks are cut at `threshold`, by default Otsu's of the truth. The object is the side of the cut
    on which the truth has fewer voxels.
    """
    from skimage.filters import threshold_otsu

    if threshold is None:
        found, wanted = unit_pair(field, truth)
        # Halfway between the two classes: Otsu's own cut may lie anywhere in an empty gap.
        upper = wanted > threshold_otsu(wanted.ravel())
        threshold = float(wanted[upper].mean() + wanted[~upper].mean()) / 2
    else:
        found, wanted = pair(field, truth)
    mask, true_mask = found > threshold, wanted > threshold
    dark = true_mask.mean() > 0.5
    return {
        "psnr": psnr(found, wanted),
        "ssim": ssim(found, wanted),
        "iou": iou(mask ^ dark, true_mask ^ dark),
        "dice": dice(mask ^ dark, true_mask ^ dark),
        "mcc": mcc(mask, true_mask),
        "volume_matched_iou": volume_matched_iou(-found if dark else found, true_mask ^ dark),
        "edge_f1": edge_f1(found, wanted),
    }
