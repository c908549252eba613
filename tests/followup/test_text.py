import pytest

from followup.errors import FollowupError
from followup.text import read_numbers


def read(folder, top):
    (file := folder / "a.csv").write_text(f"{top}\n0.1,1e-21\n0.2,2e-21\n")
    return read_numbers(file, 1, ["time", "strain"], "two numbers")


@pytest.mark.parametrize("top", ["Run 3", "Run 3\ntime,strain", "time,strain\ns,1/sqrt(Hz)"])
def test_titles_and_units_are_passed_over(tmp_path, top):
    assert read(tmp_path, top) == [[0.1, 1e-21], [0.2, 2e-21]]


@pytest.mark.parametrize("first", ["n/a,0.0000e+00", ",0", "#N/A,0.0", "about 0,0", "0,n/a"])
def test_a_damaged_first_row_is_no_title(tmp_path, first):
    with pytest.raises(FollowupError, match="line 2: expected two numbers"):
        read(tmp_path, f"time,strain\n{first}")
