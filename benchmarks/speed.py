"""Time to a verdict and per step, beside nefi 0.1.2 in one run.

Our time is the whole default `refine` with no noise level: building the operator, the control and
all checks. nefi is given the true noise level, which spares it its control when the start fits.
"""

import argparse
import statistics
import time

import numpy as np
import torch

from benchmarks import peer, scenes
from napari_edgerefine import refine
from napari_edgerefine.metrics import psnr
from napari_edgerefine.refinement.run import refine_steps

STACK = (64, 128, 128)
CASES = {
    "blur": (
        "3-D blur, 64×128×128",
        lambda: scenes.blur_case("pores", STACK, (3, 1.5, 1.5), seed=7),
    ),
    "psf": (
        "The same, measured PSF",
        lambda: scenes.psf_case("pores", STACK, scenes.measured_psf(), seed=7),
    ),
    "ct": ("CT, 64×128×128, 60 views", lambda: scenes.ct_case("pores", STACK, 60, seed=7)),
    "image": (
        "2-D blur, 512²",
        lambda: scenes.blur_case("pores", (512, 512), 2.5, seed=7, size=24),
    ),
    "small-image": ("2-D blur, 64²", lambda: scenes.blur_case("blobs", (64, 64), 1.28, 0.01, 7)),
    "small-blur": (
        "3-D blur, 16×32×32",
        lambda: scenes.blur_case("blobs", (16, 32, 32), (1.8, 1.2, 1.2), 0.01, 7),
    ),
    "small-ct": (
        "CT, 16×32×32, 12 views",
        lambda: scenes.ct_case("blobs", (16, 32, 32), 12, seed=7),
    ),
}


def timed(function):
    began = time.perf_counter()
    result = function()
    return result, time.perf_counter() - began


def seconds_per_step(case):
    """The mean time of a level-set step on the full grid, the looks at its progress included."""
    job = refine_steps(case.problem(), case.smooth)
    marks = [time.perf_counter() for progress in job if progress.stage == "Sharpening"]
    return float(np.diff(marks).mean())


def bare_seconds(case):
    operator, field = case.operator(), torch.from_numpy(case.smooth)
    runs = (timed(lambda: operator.adjoint(operator.forward(field)))[1] for _ in range(9))
    return statistics.median(runs)


def row(title, case):
    repeats = 5 if case.truth.size < 5e5 else 1
    case.smooth  # noqa: B018 (made once, outside the timings)
    runs = [timed(lambda: refine(case.problem(), case.smooth)) for _ in range(max(repeats, 3))]
    outcome, ours = runs[0][0], statistics.median(seconds for _, seconds in runs)
    their_runs = [peer.refine(case) for _ in range(repeats)]
    theirs = statistics.median(run.seconds for run in their_runs)
    step, their_step = seconds_per_step(case), peer.seconds_per_step(case, steps=10 * repeats)
    scores = (psnr(field, case.truth) for field in (outcome.field, their_runs[0].field))
    return (
        f"| {title} | {ours:.3g} / {theirs:.3g} | {theirs / ours:.1f}× | "
        f"{' / '.join(f'{score:.1f}' for score in scores)} | "
        f"{1e3 * step:.3g} / {1e3 * their_step:.3g} | {their_step / step:.1f}× | "
        f"{step / bare_seconds(case):.1f}× |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    names = parser.parse_args().cases
    warm_up = CASES["small-image"][1]()
    refine(warm_up.problem(), warm_up.smooth)
    peer.refine(warm_up)
    print(
        "| Ours / nefi | Verdict, s | Faster | PSNR, dB | Step, ms | Faster | Step over operator |"
    )
    print("|---" * 7 + "|")
    for name in names:
        title, make = CASES[name]
        print(row(title, make()), flush=True)


if __name__ == "__main__":
    main()
