"""The cone-beam projector beside RTK's Joseph projector, and a porous ball from few exact views.

RTK comes from `pip install itk-rtk`. Both sides get the threads that torch has.
"""

import argparse
import resource
import time

import numpy as np
import torch

from napari_edgerefine import Problem, operators, reconstruct, refine
from napari_edgerefine.metrics import mcc
from napari_edgerefine.samples.balls import cone_views, porous_ball, voxelised

SIDE, VIEWS, DETECTOR = 128, 60, 160
#: The detector's edge is 12° from the central ray.
SOURCE = DETECTOR / 2 / np.tan(np.radians(12))


def scanner(side, angles, detector, source):
    distances = {"source_origin": source, "source_detector": 2 * source}
    return operators.ConeBeam((side,) * 3, angles, rows=detector, bins=detector, **distances)


def seconds(work, repeats):
    """The least processor time per thread."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) / torch.get_num_threads()


def joseph(field, angles):
    """RTK's forward and back projection, as one function that returns the projections."""
    import itk
    from itk import RTK

    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(torch.get_num_threads())
    geometry, kind = RTK.ThreeDCircularProjectionGeometry.New(), itk.Image[itk.F, 3]
    for angle in angles:
        geometry.AddProjection(SOURCE, 2 * SOURCE, float(angle))

    def centred(values, spacing):
        image = itk.image_from_array(np.ascontiguousarray(values))
        image.SetSpacing([spacing] * 3)
        image.SetOrigin([-spacing * (size - 1) / 2 for size in values.shape[::-1]])
        return image

    def applied(projector, blank, source):
        step = projector[kind, kind].New()
        step.SetInput(0, blank)
        step.SetInput(1, source)
        step.SetGeometry(geometry)
        step.Update()
        return step.GetOutput()

    # RTK turns about its second axis.
    volume = centred(field.transpose(1, 0, 2), 1.0)

    def both():
        blank = centred(np.zeros((len(angles), DETECTOR, DETECTOR), np.float32), 2.0)
        views = applied(RTK.JosephForwardProjectionImageFilter, blank, volume)
        applied(RTK.JosephBackProjectionImageFilter, centred(np.zeros_like(field), 1.0), views)
        return itk.array_from_image(views)

    return both


def speed():
    angles, balls = np.arange(VIEWS) * 360 / VIEWS, porous_ball(58, 6)
    field, scan = voxelised(balls, (SIDE,) * 3), scanner(SIDE, angles, DETECTOR, SOURCE)
    values = torch.from_numpy(field)
    first, ours = (seconds(lambda: scan.normal(values), repeats) for repeats in (1, 5))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Ours: {ours * 1e3:.0f} ms, the first call {first:.2f} s; process peak {peak:.2f} GB")
    peer = joseph(field, angles)
    exact = cone_views(balls, angles[::10], (DETECTOR,) * 2, SOURCE)
    for name, views in (("Ours", scan(field)), ("RTK", peer())):
        miss = np.linalg.norm(views[::10] - exact) / np.linalg.norm(exact)
        print(f"{name}: {miss:.2%} from the exact line integrals")
    theirs = seconds(peer, 2)
    print(f"RTK: {theirs * 1e3:.0f} ms, {theirs / ours:.1f} times as long")


def ball():
    angles, balls, source = np.arange(20) * 18.0, porous_ball(28, 12), SOURCE / 2
    problem = Problem(cone_views(balls, angles, (80, 80), source), scanner(64, angles, 80, source))
    outcome = refine(problem, reconstruct(problem))
    score = mcc(outcome.labels > 0, voxelised(balls, problem.shape) > 0.5)
    print(f"Porous ball, 64³ from 20 views: MCC {score:.4f}, accepted: {outcome.accepted}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "ball"])
    only = parser.parse_args().only
    for part in (ball, speed):
        if only in (None, part.__name__):
            part()
