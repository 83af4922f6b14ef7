import numpy as np
import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.files.tables import read_angles, read_points, read_times


def written(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        "-60\n0.5\n12.25\n",
        "\ufeff -60.00\r\n\r\n   0.50\r\n  12.25\r\n\r\n",
        "-60\r0.5\r12.25",
        "# tilt series\n-6e1\n+.5  # centre\n12.25°\n",
        "Scan of 3 May\n\nangle (deg)\n−60\n0.5\n12.25",
        "-60, 0.5, 12.25",
        "-60 0.5 12.25",
        "-60;0,5;12,25",
        "-60\n0,5\n12,25",
        "-60,00\n0,50\n12,25",
        "angle\n-60,0\n0,5\n12,25",
        'angle\n"-60"\n"0,5"\n"12,25"',
        "0,-60\n1,0.5\n2,12.25",
        "1 -60\n2 0,5\n3 12,25",
        "view;dose;Tilt angle\n1;3;-60\n2;3;0,5\n;;\n3;3;12,25",
        "theta\tdose\n-60\t1\n0.5\t1\n12.25\t1",
        ",angle\n0,-60\n1,0.5\n2,12.25",
        "file,angle,\na.tif,-60,\nb.tif,0.5,\nc.tif,12.25,",
        "-60,\n0.5,\n12.25,",
        "% from MATLAB, 2024\n-60\n0.5\n12.25",
        "dose,angle\nGy,degrees\n1,-60\n1,0.5\n1,12.25",
        f"theta [rad]\n{np.radians(-60)}\n{np.radians(0.5)}\n{np.radians(12.25)}",
    ],
)
def test_spellings_of_the_same_angles(tmp_path, text):
    np.testing.assert_allclose(read_angles(written(tmp_path, text)), [-60, 0.5, 12.25])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10,5\n20,5\n30,5", "Line 1 .* decimal comma, or two columns"),
        ("0\n1O\n20", "Line 2 holds '1O'"),
        ("1O\n20\n30", "Line 1 holds '1O'"),
        ("nan\n10\n20", "Line 1 holds 'nan'"),
        ("0\n10\n1e999", "Line 3"),
        ("view,angle\n0,1.5\n1,\n2,3.5", "Line 3 holds an empty cell"),
        ("5.5,7.5\n6.5,8.5", "2 columns"),
        ("angles\n\n", "no numbers"),
        ("(60)\n0\n60", "Line 1"),
        ("#DIV/0!\n0\n60", "Line 1 holds '#DIV/0!'"),
        ("view,angle\n0,\n1,\n2,", "Line 2 holds an empty cell"),
        ("view\n0\n1\n2", "numbers the views"),
    ],
)
def test_doubtful_angles_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read_angles(written(tmp_path, text))


def test_other_encodings_are_named(tmp_path):
    (tmp_path / "a.txt").write_text("0\n10\n", encoding="utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_angles(tmp_path / "a.txt")


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5,3\n4,5,6",
        "x (mm);y (mm);z (mm)\n3;2,5;1\n6;5;4",
        "index,axis-0,axis-1,axis-2\n0,1,2.5,3\n1,4,5,6",
        "name,Y,X,Z\nleft,2.5,3,1\nright,5,6,4",
        "x,y,z\nmm,mm,mm\n3,2.5,1\n6,5,4",
        "# x y z\n3 2.5 1\n6 5 4",
    ],
)
def test_points_come_in_the_axis_order_of_the_field(tmp_path, text):
    np.testing.assert_array_equal(read_points(written(tmp_path, text)), [[1, 2.5, 3], [4, 5, 6]])


def test_points_need_two_or_three_coordinates(tmp_path):
    with pytest.raises(InputError, match="4 columns"):
        read_points(written(tmp_path, "1,2,3,4\n5,6,7,8"))


@pytest.mark.parametrize("read", [read_angles, read_points])
def test_mutated_tables_give_finite_numbers_or_input_error(tmp_path, mutations, read):
    refused = 0
    for content in mutations(b"x,y,angle\n0,1,-60.5\n1,2,0\n2,3,1e1\n3,4,45\n", 400):
        (tmp_path / "a.csv").write_bytes(content)
        try:
            assert np.isfinite(read(tmp_path / "a.csv")).all()
        except InputError:
            refused += 1
    assert 0 < refused < 400


@pytest.mark.parametrize("name", ["TS_001.tlt", "TS_001.rawtlt"])
def test_measured_tilt_files(shared, name):
    path = shared / "data/formats" / name
    np.testing.assert_array_equal(read_angles(path), np.loadtxt(path))


@pytest.mark.parametrize(
    "text",
    [
        "XM,YM\n20,10\n21,11\n25,12",
        " ,Area,XM,YM,BX,BY\n1,5,20,10,0,0\n2,5,21,11,0,0\n3,5,25,12,0,0",
        " ,Label,X,Y\n1,,20,10\n2,,21,11\n3,,25,12\n4,Mean,22,11\n5,SD,2.6,1\n6,Max,25,12",
        "PosX;PosY\n20;10\n21;11\n25;12\nTotal;66;33",
        "Position\n=====\nPosition X,Position Y,Unit,ID,\n20,10,um,0,\n21,11,um,1,\n25,12,um,2,",
        "TRACK_ID,POSITION_X,POSITION_Y\n4,20,10\n4,21,11\n4,25,12",
        "label,bbox-0,centroid-0,centroid-1\n1,0,10,20\n2,0,11,21\n3,0,12,25",
        "id,col,row\n1,20,10\n2,21,11\n3,25,12\nsum,66,33",
        "index,area,cx,cy\n1,5,20,10\n2,5,21,11\n3,5,25,12",
        "id,first,second\n1,10,20\n2,11,21\n3,12,25",
    ],
)
def test_points_as_other_programs_name_them(tmp_path, text):
    assert read_points(written(tmp_path, text)).tolist() == [[10, 20], [11, 21], [12, 25]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,10,20\n2,11,21\n3,12,25", "may number the points or be their z"),
        ("x start,x end,y\n1,2,3\n4,5,6", "name the same axis"),
        ("x,height\n1,2\n4,5", "without both x and y"),
        ("XM,Area\n1,2\n4,5", "without both x and y"),
    ],
)
def test_doubtful_points_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_points(written(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        "time_s,temp_degC\n1,30.5\n2,28\n3,27",
        "radiance;t (ms)\n9,5;1\n8;2\n7;3",
        "frame,Temperature [°C],seconds\n0,30,1\n1,28,2\n2,27,3",
        "T,t\n30,1\n28,2\n27,3",
        "1\n2\n3",
    ],
)
def test_times_beside_other_columns(tmp_path, text):
    assert read_times(written(tmp_path, text)).tolist() == [1, 2, 3]


@pytest.mark.parametrize("read", [read_times, read_angles])
@pytest.mark.parametrize("header", ["frame,temp_degC", "frame,radiance", "n,T (°C)"])
def test_temperatures_are_neither_times_nor_angles(tmp_path, read, header):
    with pytest.raises(InputError, match="holds no"):
        read(written(tmp_path, f"{header}\n1,30.5\n2,28\n3,27"))
