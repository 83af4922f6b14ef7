"""nefi 0.1.2's edge refinement on a `scenes.Case`, with nefi's own operators and preset weights.

Run as a script, it checks itself against the scores recorded for the reference cases.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import torch
from nefi import InverseProblem
from nefi.instances.ct3d import CT3D
from nefi.instances.ct3d.radon3d import Radon3DOperator
from nefi.instances.deconvolution import Deconvolution
from nefi.instances.deconvolution3d import Deconvolution3D
from nefi.measurement import Measurement
from nefi.operators.conv import FFTConvolution
from nefi.solve.refine import refine_edges
from nefi.solve.result import Result

from benchmarks import scenes
from napari_edgerefine import metrics


@dataclass(frozen=True)
class PeerRun:
    """`field` is what nefi returns: the candidate if accepted, else the smooth start."""

    field: np.ndarray
    candidate: np.ndarray
    accepted: bool
    seconds: float


def refine(case, smooth=None, *, tv=None, **options):
    """nefi's default refinement, given the true noise level. The time includes its set-up.

    `tv` replaces the preset's weight, and `options` go to `refine_edges`.
    """
    began = time.perf_counter()
    problem = _problem(case, tv)
    name = problem.operator.primary
    fields = {name: _to_peer(case, case.smooth if smooth is None else smooth)}
    with torch.no_grad():
        start = Result(fields, fields, problem.operator(fields), {})
    options = {"levels": case.phases, "device": "cpu", **options}
    refined, report = refine_edges(problem, start, **options)
    seconds = time.perf_counter() - began
    field, candidate = (_from_peer(case, run.fields[name]) for run in (refined, report.candidate))
    return PeerRun(field, candidate, report.accepted, seconds)


def seconds_per_step(case, smooth=None, steps=10):
    """The cost of one level-set step: the difference between a short run and a longer one."""
    _, short, long = (
        refine(case, smooth, steps=count, reference="smooth").seconds for count in (2, 2, 2 + steps)
    )
    return (long - short) / steps


def _problem(case, tv):
    weights = {} if tv is None else {"tv": tv}
    shape = case.truth.shape
    if case.psf is None:
        # The weight of nefi's small CT preset, which scores better here than its default one.
        weights = {"tv": 2e-5, **weights}
        instance = CT3D(n=shape[-1], n_z=shape[0] if len(shape) == 3 else 1, **weights)
        # nefi's rows run the other way, and its lengths are shares of the image's width.
        operator = Radon3DOperator(instance.domain(), angles=-np.deg2rad(case.angles_deg))
        views = torch.tensor(case.data).reshape(len(case.data), -1, shape[-1]).mT.contiguous()
        measurement = Measurement(views / shape[-1], noise_std=case.noise / shape[-1])
    else:
        if len(shape) == 3:
            instance = Deconvolution3D(n=shape[-1], n_z=shape[0], **weights)
        else:
            instance = Deconvolution(n=shape[-1], **weights)
        # A kernel of the field's own size is what psf_extent="same" gives.
        kernel = _to_peer(case, _resized(case.psf, shape))
        operator = FFTConvolution(kernel, instance.domain(), field="x", kernel_extent="same")
        measurement = Measurement(_to_peer(case, case.data), noise_std=case.noise)
    return InverseProblem(
        instance.domain(),
        instance.field(),
        operator,
        instance.losses(),
        measurement,
        curriculum=instance.default_curriculum(),
    )


def _resized(psf, shape):
    padded = np.pad(psf, [(size, size) for size in shape])
    firsts = [taps // 2 - size // 2 for taps, size in zip(padded.shape, shape, strict=True)]
    return padded[tuple(slice(at, at + size) for at, size in zip(firsts, shape, strict=True))]


def _to_peer(case, array):
    """nefi keeps z last, and has a z axis in every scan."""
    if case.psf is None:
        array = array.reshape(-1, *array.shape[-2:])
    tensor = torch.tensor(array, dtype=torch.float32)
    return tensor.movedim(0, -1).contiguous() if tensor.ndim == 3 else tensor


def _from_peer(case, tensor):
    tensor = tensor.movedim(-1, 0) if tensor.ndim == 3 else tensor
    return tensor.detach().numpy().reshape(case.truth.shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["blur2d_blobs", "blur3d_pores", "ct3d_sparse"])
    print("| Case | Recorded dB | This run, dB | Accepted | Seconds |\n|---|---|---|---|---|")
    for name in parser.parse_args().cases:
        case, recorded = scenes.recorded_case(name), scenes.recorded_scores()[name]
        run = refine(case)
        score = metrics.psnr(run.candidate, case.truth)
        print(
            f"| {name} | {recorded['nefi_default_db']} | {score:.2f} | {run.accepted} "
            f"| {run.seconds:.1f} |"
        )


if __name__ == "__main__":
    main()
