import csv

import polars as pl
import pytest

from veridic.errors import InputError
from veridic.tables.writing import atomic, table_writer


def test_failure_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_permissions_are_those_of_a_plain_write(tmp_path):
    plain, path = tmp_path / "plain", tmp_path / "out"
    plain.touch()
    with atomic(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode) == ("new", plain.stat().st_mode)
    path.chmod(0o600)
    with atomic(path):
        pass
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "cause"), [("absent/out.csv", "does not exist"), (".", "it is a folder")])
def test_bad_path_is_refused_on_entry(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause), atomic(tmp_path / name):
        pytest.fail("the work began")


def test_frames_append_and_text_stays_text(tmp_path):
    path = tmp_path / "out.csv"
    with table_writer(path) as append:
        append(pl.DataFrame({"=name": ["=1+1", "a-b"], "x": [-1, 2]}))
        append(pl.DataFrame({"x": [3], "=name": pl.Series(["@x"], dtype=pl.Enum(["@x"]))}))
        assert not path.exists()
    rows = list(csv.reader(path.read_text().splitlines()))
    assert rows == [["'=name", "x"], ["'=1+1", "-1"], ["a-b", "2"], ["'@x", "3"]]
