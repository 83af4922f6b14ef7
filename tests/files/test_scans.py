import h5py
import numpy as np
import pytest
import scipy.io

from napari_edgerefine import open_problem
from napari_edgerefine.errors import InputError
from napari_edgerefine.files.scans.opening import is_scan, open_scan
from napari_edgerefine.operators import FanBeam

ANGLES = np.arange(12) * 15.0
ATTENUATION = np.random.default_rng(0).random((12, 3, 16))
DARK = np.random.default_rng(1).uniform(90, 110, (3, 16))
FLAT = DARK + np.linspace(3000, 4000, 16)


def exchange(path, **changes):
    datasets = {
        "data": DARK + (FLAT - DARK) * np.exp(-ATTENUATION),
        "data_white": np.stack([FLAT - 5, FLAT + 5]),
        "data_dark": DARK[None],
        "theta": ANGLES,
        **changes,
    }
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            if values is not None:
                file[f"exchange/{name}"] = values
    return path


def helsinki(path, sinogram=ATTENUATION[:, 0], save=scipy.io.savemat):
    parameters = {
        "angles": ANGLES,
        "distanceSourceOrigin": 400.0,
        "distanceSourceDetector": 500.0,
        "distanceUnit": "mm",
        "pixelSizePost": 0.25,
        "effectivePixelSizePost": 0.2,
    }
    save(path, {"CtDataLimited": {"sinogram": sinogram, "parameters": parameters}})
    return path


def test_counts_become_attenuation(tmp_path):
    path = exchange(tmp_path / "a.h5")
    problem = open_problem(path)
    np.testing.assert_allclose(problem.data, ATTENUATION, atol=1e-5)
    np.testing.assert_array_equal(problem.operator.angles_deg, ANGLES)
    assert (problem.shape, problem.mask) == ((3, 16, 16), None)
    lazy = open_scan(path, np.array([7, 2, 3]), lazy=True).data
    np.testing.assert_allclose(lazy[:, 1:3, :], ATTENUATION[[7, 2, 3], 1:3], atol=1e-5)


def test_bad_counts_and_dead_pixels_are_masked_and_counted(tmp_path):
    counts = (DARK + (FLAT - DARK) * np.exp(-ATTENUATION)).astype(np.uint16)
    counts[0, 0, :2], flat = 0, FLAT.copy()
    flat[1, 5] = 0
    problem = open_problem(exchange(tmp_path / "a.h5", data=counts, data_white=flat))
    assert np.count_nonzero(~problem.mask) == 2 + 12
    assert sum("14 entries were masked" in note for note in problem.notes) == 1
    np.testing.assert_allclose(problem.data[problem.mask], ATTENUATION[problem.mask], atol=2e-3)


def test_stated_axes_and_units_are_obeyed(tmp_path):
    stored = {"data": ATTENUATION.swapaxes(0, 1), "theta": np.radians(ANGLES)}
    path = exchange(tmp_path / "a.h5", data_white=None, data_dark=None, **stored)
    with h5py.File(path, "r+") as file:
        file["exchange/data"].attrs["axes"] = np.bytes_("y:theta:x")
        file["exchange/theta"].attrs["units"] = "rad"
        file["measurement/instrument/detector/actual_pixel_size_x"] = [1.5e-6]
    scan = open_scan(path)
    np.testing.assert_allclose(scan.data, ATTENUATION, atol=1e-6)
    np.testing.assert_allclose(scan.attachments["angles"], ANGLES)
    assert (scan.spacing, scan.unit) == (pytest.approx((1.5,) * 3), "µm")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"theta": ANGLES[:-1]}, "11 angles for 12 views"),
        ({"theta": np.radians(ANGLES)}, "looks like radians"),
        ({"data_white": FLAT[:, :8]}, "data_white has shape"),
        ({"data_white": DARK}, "No entry of the scan is valid"),
        ({"data_white": None, "data": np.ones((12, 3, 16), "u2")}, "no flat field"),
        ({"data": None}, "holds no scan"),
    ],
)
def test_faulty_exchange_files_name_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=rf"a\.h5: .*{cause}"):
        open_problem(exchange(tmp_path / "a.h5", **changes))


def test_a_helsinki_struct_gives_its_fan(tmp_path):
    problem = open_problem(helsinki(tmp_path / "a.mat"), views=slice(0, 12, 2))
    np.testing.assert_array_equal(problem.data, ATTENUATION[::2, 0])
    assert (problem.spacing, problem.unit) == ((0.2, 0.2), "mm")
    fan = FanBeam((16, 16), ANGLES[::2], 0.2, 16, 0.25, source_origin=400, source_detector=500)
    field = np.random.default_rng(0).random((16, 16))
    np.testing.assert_allclose(problem.operator(field), fan(field), rtol=1e-6)


def test_cone_beam_and_transposed_scans_are_named(tmp_path):
    with pytest.raises(InputError, match="Only a single row"):
        open_scan(helsinki(tmp_path / "a.mat", ATTENUATION))
    with pytest.raises(InputError, match=r"transposed: the expected shape is \(12, 16\)"):
        open_scan(helsinki(tmp_path / "b.mat", ATTENUATION[:, 0].T))


@pytest.mark.parametrize(("name", "write"), [("a.h5", exchange), ("a.mat", helsinki)])
def test_a_cut_off_scan_is_named(tmp_path, name, write):
    path = write(tmp_path / name)
    assert is_scan(path)
    content = path.read_bytes()
    for length in (0, 100, len(content) // 2, len(content) - 9):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=name):
            open_problem(path)


def test_other_files_are_left_to_other_readers(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"image": DARK})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["stack"] = DARK
    (tmp_path / "b.h5").write_text("text")
    assert not any(is_scan(tmp_path / name) for name in ("a.mat", "a.h5", "b.h5", "gone.mat"))


def test_a_measured_helsinki_scan_matches_its_segmentation(shared):
    folder = shared / "data/helsinki"
    assert [open_scan(path).data.shape for path in folder.glob("*_full.mat")] == [(721, 560)] * 5
    problem = open_problem(folder / "htc2022_tb_full.mat", views=slice(0, 720, 100))
    assert problem.spacing == pytest.approx((0.1483223,) * 2)
    acrylic = scipy.io.loadmat(folder / "htc2022_tb_full_recon_fbp_seg.mat")["reconFullFbpSeg"]
    assert np.corrcoef(problem.operator(acrylic).ravel(), problem.data.ravel())[0, 1] > 0.99


def test_the_measured_tooth(shared):
    problem = open_problem(shared / "data/tooth/tooth.h5")
    assert (problem.data.shape, problem.shape) == ((181, 2, 640), (2, 640, 640))
    assert abs(np.median(problem.data[..., :20])) < 0.02
    assert 295 <= problem.operator.centre <= 296.5


def test_a_helsinki_struct_in_matlab_7_3(tmp_path, save_mat_7_3):
    old = open_scan(helsinki(tmp_path / "old.mat"))
    assert is_scan(helsinki(tmp_path / "new.mat", save=save_mat_7_3))
    new = open_scan(tmp_path / "new.mat")
    assert (new.physics, new.spacing, new.unit) == (old.physics, (0.2, 0.2), "mm")
    np.testing.assert_array_equal(new.data, ATTENUATION[:, 0])
    np.testing.assert_array_equal(new.attachments["angles"], ANGLES)


@pytest.mark.parametrize(
    ("name", "size", "unit", "microns", "note"),
    [
        ("detector/actual_pixel_size_x", [0.65], None, 0.65, "read as µm"),
        ("detector/actual_pixel_size_x", 6.5e-7, None, 0.65, "read as m."),
        ("detection_system/objective/resolution", np.float32([0.65]), "microns", 0.65, ""),
        ("detection_system/objective/resolution", b"0.65", None, 0.65, "read as µm"),
        ("detector/x_actual_pixel_size", 0.00065, "mm", 0.65, ""),
        ("detector/actual_pixel_size_x", 0.0015, None, None, "0.0015, has no unit"),
        ("detector/actual_pixel_size_x", 0.65, "lp/mm", None, "unknown unit 'lp/mm'"),
    ],
)
def test_a_pixel_size_is_used_or_named(tmp_path, name, size, unit, microns, note):
    with h5py.File(exchange(tmp_path / "a.h5"), "r+") as file:
        file[f"measurement/instrument/{name}"] = size
        if unit:
            file[f"measurement/instrument/{name}"].attrs["units"] = unit
    scan = open_scan(tmp_path / "a.h5")
    assert scan.spacing == (microns and pytest.approx((microns,) * 3))
    assert note in scan.notes[-1]


@pytest.mark.parametrize("shape", [(), (1,), (1, 1, 1)])
def test_a_dark_level_of_one_number(tmp_path, shape):
    counts = 100 + (FLAT - 100) * np.exp(-ATTENUATION)
    path = exchange(tmp_path / "a.h5", data=counts, data_dark=np.full(shape, 100))
    np.testing.assert_allclose(open_scan(path).data, ATTENUATION, atol=1e-5)
