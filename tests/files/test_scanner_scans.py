"""Scans as laboratory scanners, beamlines and electron microscopes store them."""

import shutil

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from napari_edgerefine import InputError, load_run, open_problem, reconstruct
from napari_edgerefine.cli import app
from napari_edgerefine.files.scans.opening import is_scan, open_scan
from napari_edgerefine.metrics import mcc
from napari_edgerefine.samples.balls import Ball, cone_views, voxelised

BALLS = [Ball(0, 1, 0, 10, 0.03), Ball(4, 2, 3, 4, -0.03), Ball(-4, -2, -3, 3, -0.03)]
ANGLES = np.arange(40) * 9.0
NIKON = """[XTekCT]
Name=bead 1
InputSeparator=_
VoxelsZ=28
SrcToObject=10
SrcToDetector=40
DetectorPixelsX=32
DetectorPixelsY=28
DetectorPixelSizeX=0.4
DetectorPixelSizeY=0.4
Units=mm
Projections=40
InitialAngle=30
AngularStep=9
WhiteLevel=60000
"""
BRUKER = """[Acquisition]
Filename Prefix=bead_
Number Of Files=   40
Number Of Rows=   28
Number Of Columns=   32
Optical Axis (line)=  16
Camera to Source (mm)=40,0
Object to Source (mm)=10,0
Image Pixel Size (um)=100,0
Rotation Step (deg)=9,000
Reference Intensity=60000
Scanning Trajectory=ROUND
"""


def counts(angles, source=100, row=13.5):
    views = cone_views(BALLS, angles, (28, 32), source, centre=(row, 15.5), rays=1)
    return (60_000 * np.exp(-views)).astype(np.uint16)


def write(folder, pattern, views):
    for number, view in enumerate(views, 1):
        tifffile.imwrite(folder / pattern.format(number), view)


def assert_right(problem, pixel, shift=0):
    balls = [ball._replace(z=ball.z + shift) for ball in BALLS]
    assert problem.spacing == pytest.approx((pixel,) * 3)
    found = reconstruct(problem, "fbp") * pixel
    assert mcc(found > 0.015, voxelised(balls, problem.shape) > 0.015) > 0.94


@pytest.fixture
def nikon(tmp_path):
    write(tmp_path, "bead 1_{:04}.tif", counts(-30 - np.append(ANGLES, 360)))
    (tmp_path / "bead 1.xtekct").write_text(NIKON, newline="\r\n")
    return tmp_path / "bead 1.xtekct"


@pytest.mark.parametrize("listed", [None, "_ctdata.txt", "bead 1.ang", "Bead 1.ANG"])
def test_a_nikon_scan_opens_from_its_file_or_folder(nikon, listed):
    logged = ANGLES + 0.1 * (np.arange(40) % 2) * bool(listed)
    lines = {
        "_ctdata.txt": ["Projections\tFrames\tExposure(ms)", "40\t1\t708.00"]
        + ["Projection\tAngle(deg)\tTime(s)"]
        + [f"{n + 1}\t{angle:08.4f}\t{n}.5" for n, angle in enumerate(logged)],
        "bead 1.ang": ["Proj Angle(deg)"] + [f"{n + 1}: {a:.3f}" for n, a in enumerate(logged)],
        "Bead 1.ANG": [f'"{n + 1}","{a:.3f}",' for n, a in enumerate(logged)],
    }
    if listed:
        nikon.with_name(listed).write_text("\n".join(lines[listed]))
    problem = open_problem(nikon.parent if listed else nikon)
    np.testing.assert_allclose(problem.operator.angles_deg, -30 - logged)
    assert problem.unit == "mm"
    assert_right(problem, 0.1)


def test_the_command_line_bins_and_thins_out_a_scan_and_its_run_repeats(nikon, tmp_path):
    def refined(*words):
        done = CliRunner().invoke(app, ["refine", *map(str, words)], catch_exceptions=False)
        assert done.exit_code in (0, 3), done.output
        return load_run(words[-1])

    run = refined(nikon, "--binning", 2, "--view-step", 2, "--out", tmp_path / "a")
    assert (run.outcome.labels.shape, run.spacing) == ((14, 16, 16), pytest.approx((0.2,) * 3))
    assert run.outcome.report.phase_values[1] == pytest.approx(0.3, rel=0.05)
    halved = [Ball(*np.divide(ball[:4], 2), ball.value) for ball in BALLS]
    assert mcc(run.outcome.labels > 0, voxelised(halved, (14, 16, 16)) > 0.015) > 0.93
    assert "20 of 40 views" in run.outcome.report.to_markdown()
    again = refined(tmp_path / "a", "--out", tmp_path / "b")
    np.testing.assert_array_equal(again.outcome.labels, run.outcome.labels)
    assert again.spacing == run.spacing


def test_an_incomplete_nikon_scan_is_named_and_its_slices_are_no_scan(nikon):
    nikon.with_name("bead 1_0041.tif").unlink()
    nikon.with_name("bead 1_0040.tif").unlink()
    with pytest.raises(InputError, match="lists 40 projections, and 39"):
        open_scan(nikon)
    nikon.write_text(NIKON.replace("VoxelsZ=28", "VoxelsZ=39"))
    assert not is_scan(nikon)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bruker_scan_finds_its_direction(tmp_path, sign):
    write(tmp_path, "bead_{:08}.tif", counts(sign * ANGLES, row=11.5))
    tifffile.imwrite(tmp_path / "bead_arc.tif", np.zeros((5, 5), np.uint8))
    for name in ("bead_.log", "bead__rec.log"):
        (tmp_path / name).write_text(BRUKER)
    assert_right(open_problem(tmp_path), 0.1, shift=-2)
    (tmp_path / "bead_.log").write_text(BRUKER.replace("ROUND", "SPIRAL"))
    with pytest.raises(InputError, match="only a circular orbit"):
        open_scan(tmp_path)


def test_a_nexus_scan_is_sorted_by_its_image_keys(tmp_path):
    gain = np.linspace(0.5, 1, 32)
    frames = [np.full((1, 28, 32), 60_000), counts(ANGLES / 2, 1e6), np.zeros((2, 28, 32))]
    with h5py.File(tmp_path / "frames.h5", "w") as file:
        file["data"] = (100 + gain * np.concatenate(frames)).astype(np.uint16)
    with h5py.File(tmp_path / "scan.nxs", "w") as file:
        detector = file.create_group("entry/instrument/detector")
        detector["data"] = h5py.ExternalLink("frames.h5", "data")
        detector["image_key"] = [1, *[0] * 40, 2, 3]
        detector["x_pixel_size"] = 0.002
        detector["x_pixel_size"].attrs["units"] = "mm"
        file["entry/sample/rotation_angle"] = np.radians([0, *ANGLES / 2, 0, 0])
        file["entry/sample/rotation_angle"].attrs["units"] = "rad"
    assert_right(open_problem(tmp_path / "scan.nxs"), 2.0)
    assert open_scan(tmp_path / "scan.nxs", np.array([9, 2, 3])).data.shape == (3, 28, 32)
    (tmp_path / "frames.h5").unlink()
    with pytest.raises(InputError, match=r"frames\.h5, which is missing"):
        open_scan(tmp_path / "scan.nxs")


def test_a_tilt_series_takes_the_angles_beside_it(tmp_path):
    angles = np.linspace(-84, 84, 43)
    views = cone_views(BALLS, angles, (28, 32), 1e6, rays=1).swapaxes(1, 2)
    mrcfile.write(tmp_path / "ts.ali", np.ascontiguousarray(views) - 50, voxel_size=20)
    assert not is_scan(tmp_path / "ts.ali")
    np.savetxt(tmp_path / "ts.rawtlt", angles + 1)
    np.savetxt(tmp_path / "ts.tlt", angles)
    problem = open_problem(tmp_path / "ts.ali")
    np.testing.assert_allclose(problem.operator.angles_deg, angles)
    assert_right(problem, {"Å": 20, "nm": 2}[problem.unit])


def test_real_scanner_files_give_their_geometry(shared, tmp_path):
    folder = shared / "data/scanners"
    nexus = open_scan(folder / "nexus/k11-18014.nxs", lazy=True)
    assert nexus.data.shape == (3001, 22, 26)
    assert nexus.attachments["angles"][[0, -1]] == pytest.approx([90, 270], abs=0.05)
    assert nexus.attachments["flat"].mean() > 2 * nexus.attachments["dark"].mean()
    for source in (*(folder / "nikon").glob("[L_]*"), folder / "bruker/DRP_P21_3.log"):
        shutil.copyfile(source, tmp_path / source.name)
    for name, count, frame in (("Lego_alignment test_1_", 1570, 1000), ("DRP_P21_3~00", 471, 0)):
        first = tmp_path / f"{name}0001.tif"
        tifffile.imwrite(first, np.zeros((frame or 896, frame or 1075), np.uint16), compression=8)
        for number in range(2, count + 1):
            (tmp_path / f"{name}{number:04}.tif").hardlink_to(first)
    lego = open_scan(tmp_path / "Lego_alignment test_1.xtekct", lazy=True)
    assert lego.physics.pitch * 33.97571 / lego.physics.source_detector == pytest.approx(0.02)
    assert lego.attachments["angles"][[0, -1]] == pytest.approx([-40.206, -401.01], abs=0.01)
    rock = open_scan(tmp_path / "DRP_P21_3.log", lazy=True)
    assert rock.physics.pitch == pytest.approx(3 * 0.009, rel=0.02)
    with pytest.raises(InputError, match="several scans"):
        open_scan(tmp_path)
