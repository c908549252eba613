import os
import sys
import warnings
from contextlib import chdir
from pathlib import Path

import joblib
import pytest

from gmmplus.cores import MANY, in_processes, map_processes, workers_importing


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_processes_keep_the_order_and_follow_the_working_folder(tmp_path):
    names = list(map(str, range(MANY)))
    for folder in (tmp_path, tmp_path.parent):
        with chdir(folder):
            found = list(map_processes(os.path.abspath, names))
            assert found == [str(Path.cwd() / name) for name in names]


def test_an_error_comes_back_as_it_was_and_leaving_early_is_silent():
    with pytest.raises(ValueError, match="'x'"):
        list(map_processes(int, ["1"] * MANY + ["x"]))
    with warnings.catch_warnings(action="error"):
        results = map_processes(int, ["1"] * 10 * MANY)
        assert next(results) == 1
        results.close()


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="one core runs jobs in this very process")
def test_workers_that_start_early_are_those_that_get_the_work():
    def has_it(_):
        return "pyclbr" in sys.modules

    with pytest.raises(ValueError), workers_importing("pyclbr"):
        raise ValueError("an error in the meantime leaves them running")
    assert any(in_processes(has_it, range(200), n_jobs=-1, return_as="generator", batch_size=1))
    assert not has_it(None)
