import errno

import pytest

from napari_edgerefine.errors import InputError
from napari_edgerefine.files import atomic


def test_nothing_is_overwritten_unasked(tmp_path):
    path = tmp_path / "new/a.txt"
    atomic.write_text(path, "first")
    with pytest.raises(InputError, match="exists already"):
        atomic.write_text(path, "second")
    assert path.read_text() == "first"
    atomic.write_text(path, "third", overwrite=True)
    assert path.read_text() == "third"
    assert list(path.parent.iterdir()) == [path]


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    def fill_the_disk(path):
        with atomic.new_file(path, overwrite=True) as draft:
            draft.write_text("hal")
            raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "a.txt"
    path.write_text("whole")
    with pytest.raises(InputError, match=r"a\.txt: .*No space left"):
        fill_the_disk(path)
    assert path.read_text() == "whole"
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    def race(path):
        with atomic.new_file(path) as draft:
            draft.write_text("ours")
            path.write_text("theirs")

    with pytest.raises(InputError, match="exists already"):
        race(tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text() == "theirs"
