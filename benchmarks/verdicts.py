"""How often is the verdict wrong, under the four basic rules and under all checks?

A synthetic candidate is better or worse if it is over 1 dB from the control. A real or flawed one
is scored by its wrong voxels against those of the thresholded start, by the same margin, and is
worse too if it is unfit to use. In an empty scene every candidate is worse. A verdict is wrong when
it accepts a worse candidate or refuses a better one. No case is given its noise level.
"""

import argparse
from collections import defaultdict
from itertools import chain

import numpy as np

from benchmarks import verdict_cases as cases
from benchmarks.verdict_flaws import flawed
from napari_edgerefine import Acceptance, InputError
from napari_edgerefine.metrics import psnr
from napari_edgerefine.refinement.report.report import conclude

#: A segmentation is unfit below this Dice, or beyond this error of its size.
LEAST_DICE, SIZE_ERROR = 0.8, 0.2
FAMILIES = {
    "synthetic": cases.synthetic,
    "flawed": lambda seeds: flawed(seeds[: len(seeds) // 7 + 1]),
    "empty": lambda seeds: cases.empty(seeds[: len(seeds) // 4 + 1]),
    "real": lambda seeds: cases.real(seeds[0]),
}
HEADER = (
    "Cases",
    "Accepted",
    "Better",
    "Worse",
    "Wrong, four rules",
    "Wrong, default",
    "Accepted but unfit",
)


def score(trial, outcome):
    """The candidate's gain in dB, and whether it is unfit to use."""
    found, unfit = outcome.labels > 0, trial.field is None
    if trial.mask is not None:
        dice = 2 * (found & trial.mask).sum() / (found.sum() + trial.mask.sum())
        unfit = dice < LEAST_DICE or abs(found.sum() / trial.mask.sum() - 1) > SIZE_ERROR
    if trial.field is not None:
        return psnr(outcome.candidate, trial.field) - psnr(outcome.control, trial.field), unfit
    if unfit:
        return -np.inf, unfit
    before, after = ((mask != trial.mask).sum() + 1 for mask in (outcome.start_labels > 0, found))
    return 10 * np.log10(before / after), unfit


def is_wrong(accepted, gain):
    return gain < -1 if accepted else gain > 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    counts = defaultdict(lambda: np.zeros(len(HEADER), int))
    for trial in chain.from_iterable(FAMILIES[name](seeds) for name in options.families):
        try:
            outcome = trial.run()
        except InputError as error:
            if "labels are in the wrong place" not in str(error):
                raise
            counts[trial.group] += (1, 0, 0, 1, 0, 0, 0)  # Refused before any fit.
            continue
        (gain, unfit), report, accepted = score(trial, outcome), outcome.report, outcome.accepted
        basic = conclude(report.evidence, report.context, Acceptance(held_out=False))
        wrong = is_wrong(basic.accepted, gain), is_wrong(accepted, gain)
        counts[trial.group] += (1, accepted, gain > 1, gain < -1, *wrong, accepted and unfit)
        if wrong[1] or (accepted and unfit):
            print(f"{trial.group}, {trial.name}: {gain:+.1f} dB. {report.verdict}", flush=True)
    counts["all"] = sum(counts.values())
    print(f"\n| Fault | {' | '.join(HEADER)} |\n{'|---' * (len(HEADER) + 1)}|")
    for name, row in counts.items():
        print(f"| {name} | {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
