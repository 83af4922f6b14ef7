"""PSNR of the returned field, with default settings and no noise level, beside nefi.

nefi is given the true noise level and its preset weight. On the reference cases its recorded
scores are used; on the fresh ones it is run here.
"""

import argparse

import numpy as np

from benchmarks import scenes
from napari_edgerefine import PhaseField, refine
from napari_edgerefine.metrics import psnr


def fresh_cases(seed):
    return [
        scenes.blur_case("blobs", (128, 128), 3.0, 0.02, seed),
        scenes.blur_case("polygons", (128, 128), 2.5, 0.02, seed, size=20),
        scenes.blur_case("pores", (128, 128), 2.0, 0.06, seed),
        scenes.blur_case("walls", (128, 128), 1.5, 0.02, seed, size=20),
        scenes.blur_case("three_phases", (128, 128), 2.0, 0.02, seed),
        scenes.blur_case("nested", (128, 128), 2.5, 0.02, seed),
        scenes.blur_case("pores", (32, 48, 48), (2.5, 1.5, 1.5), 0.03, seed, size=14),
        scenes.ct_case("blobs", (16, 64, 64), 10, seed=seed),
        scenes.ct_case("pores", (16, 64, 64), 20, 100, seed=seed),
    ]


def table(title, cases, peer_scores):
    print(f"\n| {title} | Smooth | nefi | Phase field | Level set | Accepted | Over nefi |")
    print("|---|---|---|---|---|---|---|")
    gains = []
    for case, theirs in zip(cases, peer_scores, strict=True):
        problem = case.problem()
        outcome = refine(problem, case.smooth, levels=case.phases)
        other = refine(problem, case.smooth, PhaseField(), levels=case.phases)
        smooth, field, ours = (
            psnr(x, case.truth) for x in (case.smooth, other.field, outcome.field)
        )
        gain = f"{ours - theirs:+.2f}" if case.piecewise_constant else ""
        gains += [ours - theirs] * case.piecewise_constant
        name = f"{case.name}, {case.truth.ndim}-D" if " " in case.name else case.name
        verdict = "yes" if outcome.accepted else "no"
        scores = " | ".join(f"{score:.2f}" for score in (smooth, theirs, field, ours))
        print(f"| {name} | {scores} | {verdict} | {gain} |")
    print(f"| mean (least) | | | | | | {np.mean(gains):+.2f} ({min(gains):+.2f}) |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    seed = parser.parse_args().seed
    from benchmarks import peer

    cases = fresh_cases(seed)
    table("Fresh scene", cases, [psnr(peer.refine(case).field, case.truth) for case in cases])
    recorded = scenes.recorded_scores()
    cases = [scenes.recorded_case(name) for name in recorded]
    table("Reference case", cases, [scores["nefi_default_db"] for scores in recorded.values()])


if __name__ == "__main__":
    main()
