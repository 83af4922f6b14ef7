import h5py
import numpy as np
import pytest
from scipy import io

from napari_edgerefine import InputError, samples
from napari_edgerefine.operators import Blur, FanBeam, ParallelBeam, air_support, estimate_centre

TRUTH = np.pad(samples.scene("pores", (60, 60), cylinder=True).truth, ((6, 30), (22, 14)))
HALF_TURN = np.arange(30) * 6.0


def measured(scan, field=TRUTH, noise=0.005):
    clean = scan(field)
    return samples.noisy(clean, noise)[0] + 0.03 * clean.max()


@pytest.mark.parametrize("centre", [59.5, 55.2, 66.7])
@pytest.mark.parametrize("angles", [HALF_TURN, -2 * HALF_TURN, np.arange(75) * 2.0])
def test_centre_is_found_despite_noise_and_an_offset(centre, angles):
    scan = ParallelBeam(TRUTH.shape, angles, bins=120)
    assert estimate_centre(measured(scan.with_centre(centre)), scan) == pytest.approx(
        centre, abs=0.15
    )


def test_centre_of_a_full_fan_scan_is_found():
    scan = FanBeam(TRUTH.shape, 2 * HALF_TURN, bins=130, source_origin=300, source_detector=450)
    assert estimate_centre(measured(scan.with_centre(61.4)), scan) == pytest.approx(61.4, abs=0.2)


@pytest.mark.parametrize("arc", [20, 45, 90])
def test_short_arc_with_beam_hardening_keeps_the_given_centre(arc):
    scan = ParallelBeam(TRUTH.shape, np.linspace(0, arc, 30), bins=120)
    data = measured(scan)
    assert estimate_centre(data - 0.004 * data**2, scan) == 59.5


def test_object_wider_than_the_detector_is_centred_by_opposite_views():
    field = samples.scene("pores", (96, 96), cylinder=True).truth
    scan = ParallelBeam(field.shape, np.linspace(0, 180, 31), bins=60)
    data = measured(scan.with_centre(33.3), field, 0.002)
    assert estimate_centre(data, scan) == pytest.approx(33.3, abs=0.15)
    assert air_support(data, scan).all()


@pytest.mark.parametrize("kind", ["blobs", "polygons", "walls", "three_phases"])
@pytest.mark.parametrize("arc", [40, 180])
def test_support_holds_the_whole_object_and_little_else(kind, arc):
    field = np.pad(samples.scene(kind, (3, 48, 48)).truth, ((0, 1), (10, 38), (30, 18)))
    scan = ParallelBeam(field.shape, np.linspace(0, arc, 24, endpoint=False))
    support = air_support(measured(scan, field), scan)
    assert support[field > 0.1].all()
    assert support[:3].mean() < (0.5 if arc == 180 else 0.85)
    assert support[3].mean() < 0.2


def test_masked_entries_neither_move_the_centre_nor_cut_the_object():
    scan = ParallelBeam(TRUTH.shape, HALF_TURN, bins=120)
    data, mask = measured(scan.with_centre(57.0)), np.ones(scan.data_shape, bool)
    data[4:9], mask[4:9], data[:, 50] = 0, False, np.nan
    assert estimate_centre(data, scan, mask) == pytest.approx(57, abs=0.2)
    assert air_support(data, scan.with_centre(57.0), mask)[TRUTH > 0].all()


def test_blank_data_tell_nothing():
    scan = ParallelBeam((20, 20), HALF_TURN)
    assert estimate_centre(np.zeros(scan.data_shape), scan) == 9.5
    assert air_support(np.zeros(scan.data_shape), scan).all()


def test_other_physics_is_refused():
    with pytest.raises(InputError, match="needs projections"):
        air_support(TRUTH, Blur.gaussian(TRUTH.shape, 1))


@pytest.mark.parametrize("first", [0, 3])
def test_tooth_is_centred_from_thirty_views(shared, first):
    with h5py.File(shared / "data/tooth/tooth.h5") as file:
        scan = {name: values[()] for name, values in file["exchange"].items()}
    dark, views = scan["data_dark"].mean(axis=0), slice(first, 180, 6)
    data = -np.log((scan["data"][views] - dark) / (scan["data_white"].mean(axis=0) - dark))
    assert 295.5 <= estimate_centre(data, ParallelBeam((2, 640, 640), scan["theta"][views])) <= 296


@pytest.mark.parametrize("views", [slice(0, 720, 45), slice(300, 361, 3)])
def test_helsinki_disc_keeps_its_centre_and_lies_inside_its_support(shared, views):
    stem = shared / "data/helsinki/htc2022_tb_full"
    data = io.loadmat(f"{stem}.mat", simplify_cells=True)["CtDataFull"]["sinogram"][views]
    acrylic = io.loadmat(f"{stem}_recon_fbp_seg.mat")["reconFullFbpSeg"] > 0
    distances = {"source_origin": 410.66, "source_detector": 553.74}
    scan = FanBeam((512, 512), np.arange(721)[views] / 2, 0.1483223, 560, 0.2, **distances)
    support = air_support(data, scan)
    assert support[acrylic].all()
    assert support.mean() < 0.92
    # The full turn is fitted best with the axis near 279.3; an arc cannot tell.
    expected = 279.3 if len(data) == 16 else 279.5
    assert estimate_centre(data, scan) == pytest.approx(expected, abs=0.15)
