"""nefi's scenes as our problems: under our own operators, or under nefi's wrapped in `Function`.

    case = load("dot3d", seed=0)
    outcome = refine(case.problem, case.smooth, LevelSet(free_phases=case.free_phases),
                     levels=case.levels)

Both sides get the same data, noise level, bounds and starting phase values.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.instrument_peer import PeerScene
from napari_edgerefine import Problem, operators


@dataclass(frozen=True)
class Case:
    """Arrays are in our axis order, (z, y, x), which is nefi's reversed."""

    peer: PeerScene
    problem: Problem
    smooth: np.ndarray
    truth: np.ndarray
    levels: int | tuple
    free_phases: tuple

    def peer_field(self, method="level_set"):
        """What nefi returns: its candidate if accepted, else the smooth start."""
        result = self.peer.refined(method)
        return result.candidate.T if result.accepted else self.smooth


def load(name, seed, wrapped=False):
    peer = PeerScene(name, seed)
    spacing = tuple(peer.instance.domain().spacing())[::-1]
    operator, arrange = (_wrapped if wrapped else OPERATORS[name])(peer, spacing)
    noise = peer.noise if np.ndim(peer.noise) == 0 else arrange(peer.noise)
    problem = Problem(
        arrange(peer.data),
        operator,
        noise=noise,
        mask=None if peer.mask is None else arrange(peer.mask),
        bounds=peer.bounds(),
        spacing=spacing,
    )
    return Case(peer, problem, peer.smooth.T.copy(), peer.truth.T.copy(), *peer.phases())


def _as_given(values):
    return values


def _positions(points, spacing):
    """nefi counts (x, y, z) from the grid's corner."""
    return np.asarray(points)[..., ::-1] - np.divide(spacing, 2)


def _wrapped(peer, spacing):
    theirs = peer.problem().operator

    def predict(field):
        return theirs({theirs.primary: field.permute(*reversed(range(field.ndim))).contiguous()})

    typical = float(np.median(peer.smooth))
    return operators.Function(peer.truth.shape[::-1], predict, background=typical), _as_given


def _thermography(peer, spacing):
    settings = peer.instance.cfg
    flashed = peer.instance.initial_condition()(peer.instance.domain()).numpy().T
    operator = operators.Thermography(
        flashed.shape,
        np.multiply(peer.instance.obs_frames(), settings.dt),
        spacing=spacing,
        diffusivity=settings.alpha_init,
        plateau=flashed.mean(axis=0),
        penetration=settings.flash_width_z,
        sides="periodic",
    )
    return operator, lambda frames: frames.transpose(0, 2, 1)


def _diffuse_optics(peer, spacing):
    settings = peer.instance.cfg
    centres, size = peer.instance.detectors()
    operator = operators.DiffuseOptics(
        peer.truth.shape[::-1],
        _positions(peer.instance.sources(), spacing),
        _positions(np.pad(centres, [(0, 0), (0, 0), (0, 1)]), spacing),
        spacing=spacing,
        absorption=settings.mua_background,
        scattering=settings.musp,
        refractive_index=settings.refractive_index,
        detector_size=size,
        relative=True,
    )
    return operator, _as_given


def _photoacoustics(peer, spacing):
    """nefi filters the record after padding it with zeros, so its two ends are left out."""
    settings = peer.instance.cfg
    operator = operators.Photoacoustics(
        peer.truth.shape[::-1],
        _positions(peer.instance.sensors(), spacing),
        np.arange(peer.data.shape[-1]) * settings.dt_obs,
        spacing=spacing,
        sound_speed=settings.sound_speed,
        bandwidth=settings.sensor_fc,
        lining=settings.absorb_width,
    )
    return operator, lambda traces: np.pad(
        traces[:, 1:-1], [(0, 0), (1, 1)], constant_values=np.nan
    )


def _impedance(peer, spacing):
    """Each outer face is an electrode. nefi merges the two at a corner, so those are left out."""
    faces = peer.instance.operator().boundary.faces
    columns, rows, last = faces["i"], faces["j"], peer.instance.cfg.n - 1
    corners = (columns % last == 0) & (rows % last == 0)
    along = (faces["s0"] + faces["length"] / 2) / faces["P"] * 4
    outward = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])[along.astype(int)]
    operator = operators.Impedance(
        peer.truth.shape[::-1],
        faces["current"] * faces["length"],
        (np.stack([rows, columns], axis=1) + outward / 2) * spacing,
        spacing=spacing,
        body="rectangle",
        coverage=1.0,
        conductivity=peer.instance.cfg.sigma_bg,
    )
    return operator, lambda values: values[:, columns, rows] * ~corners


def _parallel_beam(peer, spacing):
    angles = np.degrees(peer.instance.angles().numpy()) - 90
    operator = operators.ParallelBeam(peer.truth.shape[::-1], angles, pixel=spacing[-1])
    return operator, lambda sinogram: sinogram.transpose(0, 2, 1)


def _blur(peer, spacing):
    settings = peer.instance.cfg
    sigma = peer.instance.psf_sigma()[::-1] if len(spacing) == 3 else settings.psf_sigma
    blur = operators.Blur.gaussian(peer.truth.shape[::-1], sigma, spacing, boundary="zero")
    return blur, np.transpose


#: For each instrument, our operator and how to arrange nefi's data for it.
OPERATORS = {
    "thermal_tomography": _thermography,
    "ct3d": _parallel_beam,
    "deconvolution3d": _blur,
    "dot3d": _diffuse_optics,
    "photoacoustic3d": _photoacoustics,
    "eit": _impedance,
    "deconvolution": _blur,
}
