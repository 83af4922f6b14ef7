"""Seven instruments and every method, beside nefi on its own scenes and smooth starts.

    python -m benchmarks.instruments             # the default method, with our operators
    python -m benchmarks.instruments --all       # every method, also with nefi's operators wrapped

nefi's scenes and results are computed on first use, which takes minutes, and then kept. Pass
--recompute to run its refinements again, so that both sides are timed in the same run.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from benchmarks.instrument_cases import OPERATORS, Case, load
from benchmarks.instrument_peer import CACHE, MODES
from napari_edgerefine import LevelSet, metrics, refine
from napari_edgerefine.refinement.methods.registry import METHODS

#: Our variants of the level set, beside nefi's default one.
VARIANTS = {"grid": {"representation": "grid"}, "neural": {"representation": "neural"}}
SCORES = {"psnr": "PSNR", "iou": "IoU", "volume_matched_iou": "IoU (vol.)", "edge_f1": "Edge-F1"}


@dataclass(frozen=True)
class Run:
    case: Case
    candidate: np.ndarray
    accepted: bool | None = None
    seconds: float | None = None

    @property
    def returned_psnr(self):
        return metrics.psnr(self.candidate if self.accepted else self.case.smooth, self.case.truth)

    def fit(self):
        """χ under the operator of this run, or the RMSE where the data are free of noise."""
        problem = self.case.problem
        measured = ... if problem.mask is None else problem.mask
        noise = np.broadcast_to(1.0 if problem.noise is None else problem.noise, problem.data.shape)
        residual = (problem.operator(self.candidate) - problem.data)[measured] / noise[measured]
        return float(np.sqrt(np.mean(residual**2)))


def our_run(case, key):
    if key == "level_set" or key in VARIANTS:
        method = LevelSet(free_phases=case.free_phases, **VARIANTS.get(key, {}))
    else:
        method = METHODS[key]()
    began = time.perf_counter()
    outcome = refine(case.problem, case.smooth, method, levels=case.levels, device="cpu")
    return Run(case, outcome.candidate, outcome.accepted, time.perf_counter() - began)


def peer_run(case, key, recompute):
    result = case.peer.refined(key, recompute)
    return Run(case, result.candidate.T, result.accepted, result.seconds)


def measure(name, options):
    """Each row's runs, one for each seed."""
    own, wrapped = ([load(name, seed, wrap) for seed in options.seeds] for wrap in (False, True))
    rows = {
        "truth": [Run(case, case.truth) for case in wrapped],
        "smooth": [Run(case, case.smooth) for case in wrapped],
    }
    for key in options.methods:
        if key in MODES:
            rows[f"{key}, nefi"] = [peer_run(case, key, options.recompute) for case in wrapped]
        rows[f"{key}, ours"] = [our_run(case, key) for case in own]
        if options.wrapped and key == "level_set":
            rows[f"{key}, wrapped"] = [our_run(case, key) for case in wrapped]
    return rows


def print_table(header, lines):
    for cells in (header, ["---"] * len(header), *lines):
        print("|", " | ".join(cells), "|")
    print()


def joined(values, form):
    return " / ".join("—" if value is None else format(value, form) for value in values)


def details(results):
    for name, rows in results.items():
        for title, runs in rows.items():
            scores = [metrics.score(run.candidate, run.case.truth) for run in runs]
            yield [
                name,
                title,
                joined([{True: "✓", False: "✗"}.get(run.accepted) for run in runs], ""),
                *(joined([score[key] for score in scores], ".2f") for key in SCORES),
                joined([run.fit() for run in runs], ".3g"),
                joined([run.seconds for run in runs], ".2f"),
            ]


def print_summary(results, sides):
    """The default method's returned field, and its time to a verdict, against nefi's."""

    def mean(name, side, quantity):
        return np.mean([getattr(run, quantity) for run in results[name][f"level_set, {side}"]])

    def gains(name):
        theirs = mean(name, "nefi", "returned_psnr")
        return [mean(name, side, "returned_psnr") - theirs for side in sides]

    lines = []
    for name in results:
        speed = mean(name, "nefi", "seconds") / mean(name, "ours", "seconds")
        lines.append([name, *(f"{gain:+.2f}" for gain in gains(name)), f"{speed:.1f}×"])
    overall = np.mean([gains(name) for name in results], axis=0)
    lines.append(["mean", *(f"{gain:+.2f}" for gain in overall), ""])
    print_table(["Instrument", *(f"dB over nefi ({side})" for side in sides), "Speed"], lines)


def draw(name, seed, runs):
    """The slice and the line through the truth's strongest feature, for every row."""
    truth = runs["truth"].candidate
    feature = np.abs(truth - np.median(truth))
    plane = feature.sum(axis=(1, 2)).argmax() if truth.ndim == 3 else ...
    line = feature[plane].sum(axis=1).argmax()
    figure = Figure(figsize=(1.9 * len(runs), 4), layout="constrained")
    panels = figure.subplots(2, len(runs), sharey="row")
    for (title, run), (image, profile) in zip(runs.items(), panels.T, strict=True):
        image.imshow(run.candidate[plane], vmin=truth.min(), vmax=truth.max(), cmap="magma")
        image.set_title(title + (" (refused)" if run.accepted is False else ""), fontsize=8)
        image.set_axis_off()
        profile.plot(truth[plane][line], color="0.7")
        profile.plot(run.candidate[plane][line])
    figure.savefig(CACHE.parent / f"{name}-{seed}.png", dpi=90)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--instruments", nargs="+", choices=OPERATORS, default=list(OPERATORS))
    parser.add_argument("--methods", nargs="+", choices=[*MODES, *VARIANTS], default=["level_set"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--wrapped", action="store_true", help="also use nefi's own operators")
    parser.add_argument("--all", action="store_true", help="every method, and --wrapped")
    parser.add_argument("--recompute", action="store_true", help="run nefi's refinements again")
    options = parser.parse_args()
    if options.all:
        options.methods, options.wrapped = [*MODES, "grid"], True
    return options


def main():
    options = arguments()
    # Neither side should pay for first imports within a timed run.
    warm_up = load("deconvolution", options.seeds[0])
    our_run(warm_up, "level_set")
    peer_run(warm_up, "level_set", options.recompute)
    results = {name: measure(name, options) for name in options.instruments}
    print(f"Seeds {joined(options.seeds, 'd')}. Scores are the candidate's, accepted or not.\n")
    header = ["Instrument", "Method", "Accepted", *SCORES.values(), "χ or RMSE", "Seconds"]
    print_table(header, details(results))
    if "level_set" in options.methods:
        print_summary(results, ["ours", "wrapped"] if options.wrapped else ["ours"])
    for name, rows in results.items():
        for index, seed in enumerate(options.seeds):
            draw(name, seed, {title: runs[index] for title, runs in rows.items()})
    print(f"Figures are in {CACHE.parent}.")


if __name__ == "__main__":
    main()
