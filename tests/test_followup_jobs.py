import os
from pathlib import Path

import joblib
import pytest

from gmmplus.jobs import Job
from gmmplus.jobs.local import run_jobs


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="one core runs jobs in this very process")
def test_a_job_that_fails_or_dies_stops_no_other(tmp_path):
    first, last = (Job(Path.touch, (tmp_path / name,)) for name in ("first", "last"))
    errors = run_jobs([first, Job(int, ("x",)), Job(os._exit, (1,)), last], "Testing")
    assert [type(error) for error in errors] == [type(None), ValueError, RuntimeError, type(None)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "last"]
