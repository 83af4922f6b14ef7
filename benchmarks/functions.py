"""The time of each public function, and scikit-image's usual tools beside ours."""

import numpy as np
from skimage.restoration import richardson_lucy
from skimage.segmentation import chan_vese

import napari_edgerefine as er
from benchmarks import scenes
from benchmarks.speed import timed
from napari_edgerefine.metrics import psnr, score
from napari_edgerefine.robustness import robustness

SHAPES = [(64, 64), (509, 521), (61, 127, 131)]


def calls(shape):
    blur, scan = scenes.blur_case("blobs", shape, 2.0), scenes.ct_case("blobs", shape, 40)
    problem, smooth, box = blur.problem(), blur.smooth, (slice(8, 56),) * len(shape)
    mask = blur.truth > blur.truth.mean()
    broken = er.topology.perturb(mask, er.topology.Perturbation(noise=0.1, blobs=0.2))
    return {
        "`Problem`, with a new `Blur`": blur.problem,
        "`reconstruct`, blur": lambda: er.reconstruct(problem),
        "`reconstruct`, Richardson-Lucy": lambda: er.reconstruct(problem, "richardson-lucy"),
        "`reconstruct`, 40 views": lambda: er.reconstruct(scan.problem()),
        "`reconstruct`, back-projection": lambda: er.reconstruct(scan.problem(), "fbp"),
        "`estimate_levels`, six phases": lambda: er.estimate_levels(smooth, 6),
        "`estimate_centre`": lambda: er.operators.estimate_centre(scan.data, scan.operator()),
        "`air_support`": lambda: er.operators.air_support(scan.data, scan.operator()),
        "`check_model`": lambda: er.check_model(problem, smooth),
        "`fit_gaussian_width`": lambda: er.fit_gaussian_width(problem),
        "`preview`, a box of 48 a side": lambda: er.preview(problem, smooth, box),
        "`refine`": lambda: er.refine(problem, smooth),
        "`refine`, plain grid": lambda: er.refine(
            problem, smooth, er.LevelSet(representation="grid")
        ),
        "`refine`, phase field": lambda: er.refine(problem, smooth, er.PhaseField()),
        "`refine`, TV sharpen": lambda: er.refine(problem, smooth, er.TVSharpen()),
        "`compare`": lambda: er.compare(problem, smooth),
        "`robustness`, 8 runs": lambda: robustness(problem, smooth),
        "`metrics.score`": lambda: score(smooth, blur.truth),
        "`topology.perturb`": lambda: er.topology.perturb(mask),
        "`topology.betti`": lambda: er.topology.betti(mask),
        "`topology.repair`": lambda: er.topology.repair(broken),
    }


def function_times():
    columns = [{name: timed(call)[1] for name, call in calls(shape).items()} for shape in SHAPES]
    print(f"| Seconds | {' | '.join('×'.join(map(str, shape)) for shape in SHAPES)} |")
    print("|---" * (len(SHAPES) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.2g}' for column in columns)} |")


def usual_tools():
    case = scenes.blur_case("pores", (512, 512), 2.5, seed=7, size=24)

    def deconvolved():
        return richardson_lucy(case.data.clip(min=1e-6), case.psf, clip=False)

    def segmented():
        image = deconvolved()
        mask = chan_vese(image, init_level_set=image - image.mean(), mu=0.05)
        return np.where(mask, image[mask].mean(), image[~mask].mean())

    def ours():
        problem = case.problem()
        return er.refine(problem, er.reconstruct(problem)).field

    print("\n| 512² blur, from the data | Seconds | PSNR, dB |\n|---|---|---|")
    for name, tool in (
        ("scikit-image `richardson_lucy`, 50 steps", deconvolved),
        ("The same, then `chan_vese`", segmented),
        ("`reconstruct`, then `refine`", ours),
    ):
        field, seconds = timed(tool)
        print(f"| {name} | {seconds:.2f} | {psnr(field, case.truth):.1f} |")


if __name__ == "__main__":
    for warm_up in calls(SHAPES[0]).values():
        warm_up()
    function_times()
    usual_tools()
