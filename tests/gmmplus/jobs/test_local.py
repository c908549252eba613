import os
import subprocess
import sys
from pathlib import Path

import joblib
import pytest

from gmmplus.io.files import WriteError, write_text
from gmmplus.jobs import Job, Work
from gmmplus.jobs.local import run_jobs, run_rounds


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="one core runs jobs in this very process")
def test_a_job_that_fails_or_dies_stops_no_other(tmp_path):
    first, last = (Job(tmp_path / name, name, Path.touch) for name in ("first", "last"))
    failing, dying = Job(tmp_path, "fails", int), Job(tmp_path, "dies", lambda _: os._exit(1))
    errors = run_jobs([first, failing, dying, last])
    assert {job: type(errors[job]) for job in errors} == {failing: TypeError, dying: RuntimeError}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "last"]


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="one core runs jobs in this very process")
def test_workers_do_not_outlive_a_run_that_is_killed(tmp_path):
    script = """
import pathlib, time
from gmmplus.jobs import Job
from gmmplus.jobs.local import run_jobs
def work(folder):
    print("begun", flush=True)
    time.sleep(20)
    (folder / "late").touch()
run_jobs([Job(pathlib.Path(), "slow", work)])
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE
    ) as run:
        assert run.stdout.readline() == b"begun\n"
        run.kill()
        run.stdout.read()  # which ends when the last worker does
    assert not (tmp_path / "late").exists()


def test_a_job_that_cannot_write_ends_the_run_and_is_no_failed_row(tmp_path):
    (tmp_path / "file").touch()
    job = Job(tmp_path / "file" / "below", "write", write_text, {"text": ""})
    with pytest.raises(WriteError):
        run_rounds(Work(tmp_path, lambda _: [job], None))
