"""DAGs without a pool: the test moves each job's files as its submit file says, and runs it."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml

import gmmplus
from gmmplus.errors import InputError
from gmmplus.followups import staging
from gmmplus.jobs import Work, calls, runnable
from gmmplus.jobs.condor import dag, node, transfer
from tests.gmmplus.jobs.runs import differing, results
from tests.samples import CHUNKS, SMALL, WNB

CONDOR = ["--scheduler", "condor"]
HOSTILE = "a b, \"c\" 'd' $(touch pwned) `touch pwned` <script>"


def idle(folder):
    """Work that lacks nothing."""
    return Work(folder, lambda _: [], print)


def nodes(root):
    found = re.findall(r'node_folder="(.*)" inputs="(.*)"', (root / "dag/round.dag").read_text())
    return {Path(node_folder): inputs.split(",") for node_folder, inputs in found}


def run_round(root):
    for node_folder, inputs in nodes(root).items():
        with tempfile.TemporaryDirectory() as sandbox, chdir(sandbox):
            for name in map(Path, [node_folder / "job.json", *inputs]):
                name.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(root / name, name)
            (node_folder / "checkpoints").mkdir()
            node.run(node_folder)
            shutil.copy(node_folder / "outputs.zip", root / node_folder)


def run_dag(root):
    while nodes(root):
        run_round(root)
        transfer.collect(root)
        dag.write_round(dag.open_work(root))
    node.finish(root)


@pytest.fixture
def training(cli, words, tmp_path):
    assert cli(*words["train"], *CONDOR)[0] == 0
    return tmp_path / "out"


@pytest.mark.parametrize("command", ["followup", "campaign"])
def test_jobs_that_see_only_their_inputs_give_the_local_result(
    command, cli, words, undisturbed, tmp_path
):
    assert cli(*words[command], *CONDOR)[0] == 0
    assert results(tmp_path / "out") == {}
    run_dag(tmp_path / "out")
    _, expected, _ = undisturbed(command)
    assert differing(expected, results(tmp_path / "out")) == []


@pytest.mark.parametrize("recipe", ["ensemble", "paper"])
def test_training_by_period_and_fold_gives_the_local_model(recipe, cli, tmp_path):
    periods = {HOSTILE: {"background": str(CHUNKS[0])}, "late": {"background": str(CHUNKS[2])}}
    config = {"periods": periods, "signal": str(WNB), "recipe": recipe, "folds": 3, **SMALL}
    Path("gmmplus.yaml").write_text(yaml.safe_dump(config))
    assert cli("train", *CONDOR)[0] == 0
    jobs = len(nodes(tmp_path))
    with chdir("dag"):  # where the DAG runs
        run_dag(tmp_path)
    gmmplus.train(gmmplus.load_settings()).save("local.npz")
    with np.load("model.npz") as spread, np.load("local.npz") as local:
        np.testing.assert_equal(dict(spread), dict(local))
    assert jobs == sum(len(period.folds) for period in gmmplus.Model.load("model.npz").periods)
    assert Path("report.html").exists()


@runnable
def scaled(rows, seed):
    return {"rows": rows * np.random.default_rng(seed).normal(), "seeds": [seed]}


@runnable
def staged_calls(folder):
    return calls.jobs(folder, "calls")


@runnable
def counted(folder, errors):
    return f"{len(errors)} errors"


def test_calls_are_staged_keyed_and_kept_with_no_code_of_their_own(tmp_path):
    def written(seeds):
        own = [calls.Call(f"fit{k}", scaled, partial(dict, rows=rows, seed=k)) for k in seeds]
        calls.stage(tmp_path, "calls", own)
        return own, dag.write_dag(Work(tmp_path, staged_calls, counted), dag.Cluster())

    rows = np.asfortranarray(np.arange(6, dtype="f4").reshape(2, 3))
    own, count = written([1, 2])
    assert (count, calls.results(tmp_path, "calls", own)) == (2, None)
    run_dag(tmp_path)
    found = calls.results(tmp_path, "calls", own)
    np.testing.assert_equal(found, [scaled(rows, 1), scaled(rows, 2)])
    assert found[0]["rows"].dtype == "f4"
    assert written([2, 3])[1] == 1
    assert len(list(tmp_path.glob("calls/*.npz"))) == 3


def test_a_dag_that_another_version_wrote_is_refused_in_a_line(training, cli, monkeypatch):
    (training / dag.WORK).write_text('{"kind": "gmmplus.search.spreading:Training", "retries": 2}')
    monkeypatch.setattr(shutil, "which", str)
    code, text = cli("submit", "out")
    assert code == 1 and "Write the DAG again" in text


def test_half_an_output_is_not_collected_and_only_its_job_runs_again(training):
    run_round(training)
    (broken, *_), archive = nodes(training), "outputs.zip"
    (training / broken / archive).write_bytes((training / broken / archive).read_bytes()[:-30])
    (training / broken / "err").write_text("Traceback\nerror: the disk is full\n")
    node.plan(training)
    with pytest.raises(InputError, match=r"^the disk is full$"):
        node.finish(training)
    assert not (training / "model.npz").exists()
    dag.start_afresh(dag.open_work(training))
    assert list(nodes(training)) == [broken]


def test_a_removed_dags_finished_jobs_are_kept(training, cli, words):
    run_round(training)
    assert "with 0 jobs" in cli(*words["train"], *CONDOR)[1]


def test_triggers_that_change_after_set_up_are_not_scored_by_the_old_folds(training):
    plan = json.loads((path := training / "model-folds/plan.json").read_text())
    plan["settings"]["background"] = list(map(str, CHUNKS[:2]))
    path.write_text(json.dumps(plan))
    with pytest.raises(InputError, match="triggers have changed"):
        run_dag(training)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"function": "os:system"}, "is no job"),
        ({"function": "gmmplus.io.files:write_text"}, "is no job"),
        ({"version": "0.0"}, r"for gmmplus 0\.0"),
    ],
)
def test_a_job_file_can_name_only_a_job_of_this_version(training, change, complaint):
    order = training / next(iter(nodes(training))) / "job.json"
    order.write_text(json.dumps(json.loads(order.read_text()) | change))
    with pytest.raises(InputError, match=complaint):
        run_round(training)


@pytest.mark.skipif(sys.platform != "linux", reason="needs HTCondor's bindings")
def test_submit_files_keep_igwns_rules_and_users_text_stays_text(cli, words, tmp_path):
    import htcondor2

    python = tmp_path / HOSTILE.replace("$(touch pwned)", "$(id)")
    python.write_text('#!/bin/sh\nprintf %s "$NOTE"\n')
    python.chmod(0o755)
    cluster = {"accounting_group": "ligo.dev.o4.burst", "request_memory": "3GB"}
    cluster |= {
        "container": "/images/a.sif",
        "python": str(python),
        "environment": {"NOTE": HOSTILE},
    }
    Path("cluster.yaml").write_text(yaml.safe_dump(cluster))
    assert cli(*words["train"], *CONDOR)[0] == 0
    for name in ("finish.sub", "job.sub"):
        submit = htcondor2.Submit(Path("out/dag", name).read_text())
        assert submit["accounting_group"] == "ligo.dev.o4.burst"
        assert submit["request_memory"].startswith("3072 * " if name == "job.sub" else "3GB")
        assert {"request_disk", "request_cpus"} <= set(submit) and "getenv" not in submit
    assert (submit["should_transfer_files"], submit["container_image"]) == ("YES", "/images/a.sif")
    assert subprocess.check_output(["out/dag/job.sh", "node_folder"], text=True) == HOSTILE
    assert not Path("pwned").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs HTCondor's bindings")
@pytest.mark.parametrize(
    ("code", "subcode", "holds", "released", "megabytes"),
    [
        (None, None, None, False, 2048),
        (34, 0, {"JobOutOfResources": 1}, True, 4096),  # a cgroup, in HTCondor 23
        (34, 102, {"JobOutOfResources": 2, "UserRequest": 5}, True, 8192),  # and in 25
        (21, 102, {"JobOutOfResources": 1, "StartdHeldJob": 2}, True, 16384),
        (34, 102, {"JobOutOfResources": 4}, False, 16384),
        (34, 104, {"JobOutOfResources": 1}, False, 4096),  # disk
        (21, 104, {"StartdHeldJob": 1}, False, 4096),
        (1, 0, {"UserRequest": 1}, False, 2048),
        (13, 102, {"TransferInputError": 1}, False, 2048),
    ],
)
def test_only_a_hold_for_memory_is_released_and_with_more(
    code, subcode, holds, released, megabytes, tmp_path
):
    import classad2
    import htcondor2

    dag.write_dag(idle(tmp_path), dag.Cluster())
    submit = htcondor2.Submit((tmp_path / "dag/job.sub").read_text())
    held = {"HoldReasonCode": code, "HoldReasonSubCode": subcode, "NumHoldsByReason": holds}
    job = classad2.ClassAd(held if code else {})
    assert classad2.ExprTree(submit.expand("periodic_release")).eval(job) is released
    assert classad2.ExprTree(submit.expand("request_memory")).eval(job) == megabytes


@pytest.mark.parametrize("key", ["request_memory", "RequestMemory", "retry_request_memory"])
def test_a_users_own_rule_for_memory_stands_alone(key, tmp_path):
    dag.write_dag(idle(tmp_path), dag.Cluster(submit={key: "6GB"}))
    text = (tmp_path / "dag/job.sub").read_text()
    assert "periodic_release" not in text and "request_memory = 2GB\n" in text
    assert text.endswith(f"{key} = 6GB\nqueue\n")


@pytest.mark.parametrize(
    "setting",
    ["accounting_group: $(x)", "container: /a/$(x).sif", 'submit: {a: "b\\nqueue 9"}', "retry: 1"],
)
def test_a_cluster_setting_that_could_not_stay_text_is_refused(setting, cli, words):
    Path("cluster.yaml").write_text(setting)
    code, text = cli(*words["train"], *CONDOR)
    assert code == 1 and "cluster.yaml" in text
    assert not Path("out").exists()


def test_a_path_that_htcondor_would_expand_is_refused(cli, words):
    code, text = cli(*words["train"], *CONDOR, "--output", "$(x)/model.npz")
    assert code == 1 and "would expand" in text


def test_someone_elses_dag_folder_is_left_alone(cli, words):
    Path("out/dag").mkdir(parents=True)
    Path("out/dag/job.sub").write_text("mine")
    assert "would be lost" in cli(*words["train"], *CONDOR)[1]
    assert Path("out/dag/job.sub").read_text() == "mine"


def test_submit_and_status_say_what_is_lacking(training, cli, monkeypatch):
    assert "has not been submitted" in cli("status", "out")[1]
    assert "holds no DAG" in cli("status", ".")[1]
    assert "holds no DAG" in cli("submit", "nowhere")[1]
    monkeypatch.setenv("PATH", "")
    assert "access point" in cli("submit", "out")[1]


def test_a_models_files_travel_with_its_jobs(cli, words, tmp_path):
    np.savetxt(table := tmp_path / f"{HOSTILE}.txt", np.full((1025, 4), 1e-20))
    config = yaml.safe_load(Path(words["followup"][1]).read_text())
    config["model_names"] = ["supernova"]
    config["model_options"] = {"supernova": {"file": table.name, "frequency_step": 0.5}}
    Path("a.yaml").write_text(yaml.safe_dump(config))
    assert cli("followup", "a.yaml", "--output", "out", *CONDOR)[0] == 0
    table.unlink()
    first = (path := Path("out/dag/round.dag")).read_text().split("\n\n")
    path.write_text("".join(lines for lines in first if "JOB supernova " in lines))
    run_round(tmp_path / "out")
    transfer.collect(tmp_path / "out")
    assert Path("out/fits/supernova.parquet").exists()


def test_an_approximants_data_file_travels_too(training, tmp_path, monkeypatch):
    (tmp_path / "NRSur7dq4_v1.0.h5").write_text("surrogate")
    monkeypatch.setenv("LAL_DATA_PATH", f"/nowhere:{tmp_path}")
    files = staging.lal_files({"bbh": {"approximant": "NRSur7dq4"}, "cusp": {}})
    dag.write_dag(replace(dag.open_work(training), lal_files=files), dag.Cluster())
    assert ",dag/lal-data/NRSur7dq4_v1.0.h5," in (training / "dag/job.sub").read_text()
    monkeypatch.delenv("LAL_DATA_PATH")
    dag.use_lal_data(training)
    [found] = staging.lal_files({"bbh": {"approximant": "NRSur7dq4"}})
    assert found.is_relative_to(training) and found.read_text() == "surrogate"
