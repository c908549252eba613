"""Whole runs on a real HTCondor pool, with file transfer on: `make test-pool`."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.gmmplus.jobs.condor.pool import open_pool
from tests.gmmplus.jobs.runs import commands, differing, results

pytestmark = pytest.mark.pool

CONDOR = ["--scheduler", "condor"]


@pytest.fixture(scope="module")
def pool(shared):
    if os.geteuid():
        pytest.skip("only root can start the pool")
    with open_pool(shared / "tools/htcondor-pool") as pool:
        yield pool


@pytest.fixture(scope="module")
def words(pool, model_file):
    return commands(pool.top, shutil.copy(model_file, pool.top), pool.demo)


@pytest.fixture
def folder(pool, request):
    """A working folder with an awkward name."""
    return pool.folder(f"{request.node.name} \"a\", 'b' $c <script>")


def submit(pool, folder, words, **cluster):
    (folder / "cluster.yaml").write_text(yaml.safe_dump({"accounting_group": "burst"} | cluster))
    pool.gmmplus(folder, *words, *CONDOR)
    pool.gmmplus(folder, "submit", "out")


def local(pool, folder, words):
    pool.gmmplus(own := pool.folder(f"{folder.name} local"), *words)
    return results(own / "out")


def test_a_training_with_a_failed_node_is_recovered_by_submitting_again(pool, folder, words):
    (fault := pool.top / "fault").touch()
    (python := pool.top / "flaky-python").write_text(
        f'#!/bin/sh\ncase "$*" in *fold1) test -e {fault} && echo "a bad machine" >&2 && exit 9;;\n'
        f'esac\nexec {pool.python} "$@"\n'
    )
    python.chmod(0o755)
    submit(pool, folder, words["train"], python=str(python), retries=1)
    assert "is in the queue" in pool.gmmplus(folder, "submit", "out", code=1)
    assert "is in the queue" in pool.gmmplus(folder, *words["train"], *CONDOR, code=1)
    expected = local(pool, folder, words["train"])
    status = pool.wait(folder)
    assert re.search(r"2 done, 1 failed\n  failed: period0-fold1 .* a bad machine", status)
    assert "The DAG failed" in status and results(folder / "out") == {}
    assert (folder / "out/dag/jobs/period0-fold1/log").read_text().count("return value 9") == 2

    fault.unlink()
    assert "with 1 jobs" in pool.gmmplus(folder, "submit", "out")
    assert "The DAG is done" in pool.wait(folder)
    assert differing(expected, results(folder / "out")) == []
    assert (folder / "out/report.html").exists()


@pytest.mark.parametrize("command", ["campaign", "handover"])
def test_a_run_matches_the_local_one(command, pool, folder, words):
    submit(pool, folder, words[command])
    expected = local(pool, folder, words[command])
    assert "The DAG is done" in pool.wait(folder)
    assert results(folder / "out").keys() == expected.keys()
    assert differing(results(folder / "out"), expected) == []
    if command == "handover":
        assert pd.read_csv(folder / "out/candidates.csv")["followup_report"].count() == 3
        assert len(list(folder.glob("out/followup/*/checks/*"))) >= 9  # two models, and their pair


def test_a_held_job_is_shown_and_a_removed_dag_carries_on(pool, folder, words):
    pool.gmmplus(folder, *words["train"], *CONDOR)
    next(folder.rglob("*.arguments.npz")).unlink()
    pool.gmmplus(folder, "submit", "out")
    status = pool.wait(folder, until="1 held")
    assert re.search(r"held: period0-fold.*No such file", status)
    while "2 done" not in pool.gmmplus(folder, "status", "out"):
        time.sleep(1)
    pool.run("condor_rm", re.search(r"as job (\d+)", status)[1])
    assert "was removed" in pool.wait(folder, until="was removed")
    submit(pool, folder, words["train"])
    assert re.search(r"Jobs: 1 done\n.*The DAG is done", pool.wait(folder), re.DOTALL)
    assert "with 0 jobs" in pool.gmmplus(folder, "submit", "out")
    assert "The DAG is done" in pool.wait(folder)


def test_a_job_that_outgrows_its_memory_is_retried_with_more(pool, folder, words):
    (python := pool.top / "greedy-python").write_text(
        f'#!/bin/sh\ncase "$*" in *fold1) {pool.python} -c '
        f"'import time; held = b\"x\" * 700 * 2**20; time.sleep(25)';;\n"
        f'esac\nexec {pool.python} "$@"\n'
    )
    python.chmod(0o755)
    # The pool has no cgroups, so a policy does the holding. By default it looks every five minutes.
    checks = (
        "STARTER_UPDATE",
        "STARTER_INITIAL_UPDATE",
        "PID_SNAPSHOT",
        "POLLING",
        "PERIODIC_EXPR",
    )
    policy = ["use POLICY : HOLD_IF_MEMORY_EXCEEDED", *(f"{x}_INTERVAL = 2" for x in checks)]
    with pool.configured(policy):
        submit(pool, folder, words["train"], python=str(python), request_memory="512MB", retries=0)
        status = pool.wait(folder, holds=True)
    assert re.search(r"Jobs: 3 done\n.*The DAG is done", status, re.DOTALL)
    log = (folder / "out/dag/jobs/period0-fold1/log").read_text()
    assert log.count("Job was held") == log.count("Job was released") == 1
    assert re.findall(r"Memory \(MB\) +: +\d+ +(\d+)", log)[-1] == "1024"


def test_an_evicted_sampler_resumes_from_its_checkpoint(pool, folder, words):
    config = yaml.safe_load(Path(words["followup"][1]).read_text())
    config |= {"checks": "never", "error": 0.1, "time_window": 0.05}
    # Far louder cusps fit too, in a needle of sky where the detectors are deaf. dynesty misses it.
    amplitude = "LogUniform(1e-21, 1e-20)"
    config["priors"] = {"cusp": {"f_high": 200, "psi": 0.5, "amplitude": amplitude}}
    (pool.top / "fast.yaml").write_text(yaml.safe_dump(config))
    sampler = {"nlive": 300, "nact": 2, "sample": "rwalk"}  # so that it outlasts the wait below
    config |= {"engine": "dynesty", "sampler_settings": sampler}
    (pool.top / "dynesty.yaml").write_text(yaml.safe_dump(config))
    submit(pool, folder, ["followup", pool.top / "dynesty.yaml", "--output", "out"])
    job = re.search(r"running: cusp \(job (\d+)", pool.wait(folder, until="running: cusp "))[1]
    while (
        "Generating initial points"
        not in pool.run("condor_tail", "-stderr", "-no-stdout", "-maxbytes", 99999, job).stdout
    ):
        time.sleep(1)
    time.sleep(6)
    assert pool.run("condor_vacate_job", job).returncode == 0
    assert "The DAG is done" in pool.wait(folder)

    node_folder = folder / "out/dag/jobs/cusp"
    assert "evicted" in (node_folder / "log").read_text()
    assert "Resume file successfully loaded" in (node_folder / "err").read_text()
    assert not list(folder.rglob("*.pickle"))
    sampled = json.loads((folder / "out/result.json").read_text())["models"]["cusp"]
    fast = local(pool, folder, ["followup", pool.top / "fast.yaml", "--output", "out"])
    expected = json.loads(fast["result.json"])["models"]["cusp"]["log_bayes_factor"]
    assert sampled["engine"] == "dynesty"
    assert abs(sampled["log_bayes_factor"] - expected) < 4 * sampled["log_bayes_factor_error"]
