"""Kill each long command, fill its disk, and run it twice at once. `make test-faults` does more."""

import random
import shutil

import pytest

from tests.gmmplus.jobs.faults import FillDisk, Kill, Run, pause
from tests.gmmplus.jobs.runs import differing, results

COMMANDS = ["train", "score", "sensitivity", "followup", "campaign"]


def finished_jobs(folder):
    tables = [
        path for kind in ("fits", "checks", "batches") for path in folder.rglob(f"{kind}/[!.]*")
    ]
    return {path: path.stat().st_mtime_ns for path in tables}


def litter(folder):
    return [path.name for path in folder.rglob(".*") if path.name != ".gmmplus"]


def trial(words, expected, folder, faults):
    """Meet each fault in turn, and then finish in peace."""
    out, kept = folder / "out", {}
    for fault, step in faults:
        run = Run(words, folder, fault, step).wait()
        context = f"{fault} at step {step}: {run.text}"
        assert "Traceback" not in run.text, context
        if isinstance(fault, FillDisk) and run.code:
            assert run.code == 1 and "cannot be written" in run.text, context
        if run.code == 0:
            assert results(out) == expected, context
        assert differing(results(out), expected) == [], context
        assert kept.items() <= (kept := finished_jobs(out)).items(), context
    run = Run(words, folder).wait()
    assert run.code == 0, run.text
    assert kept.items() <= finished_jobs(out).items()
    assert results(out).keys() == expected.keys()
    assert differing(results(out), expected) == []
    assert litter(folder) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_kills_and_full_disks_cost_no_result(command, words, undisturbed, tmp_path, pytestconfig):
    _, expected, steps = undisturbed(command)
    for number in range(pytestconfig.getoption("faults")):
        rng = random.Random(f"{command} {number} {pytestconfig.getoption('fault_seed')}")
        faults = [Kill(), Kill(rng.expovariate(5)), FillDisk(int(10 ** rng.uniform(1, 6)))]
        rng.shuffle(faults)
        # A rerun has fewer steps left, so it is struck sooner.
        points = [rng.randint(0, steps // tries) for tries in (1, 2, 3)]
        trial(words[command], expected, tmp_path / str(number), zip(faults, points, strict=True))


@pytest.mark.parametrize("command", ["train", "score", "sensitivity"])
def test_a_full_disk_leaves_the_earlier_result(command, words, undisturbed, tmp_path):
    earlier, expected, _ = undisturbed(command)
    shutil.copytree(earlier, tmp_path / "out")
    assert Run(words[command], tmp_path, FillDisk(2000)).wait().code == 1
    assert results(tmp_path / "out") == expected


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".h5", ".root", ".tex"])
def test_every_format_meets_a_full_disk_with_a_short_error(suffix, words, tmp_path):
    run = Run([*words["score"][:4], "--output", f"a{suffix}"], tmp_path, FillDisk(500)).wait()
    assert run.code == 1 and f"\nerror: a{suffix}: cannot be written" in run.text
    assert list(tmp_path.iterdir()) == []


def test_half_a_bilby_result_is_not_kept(words, tmp_path):
    """bilby only logs the failure if the pickle that it then tries, being smaller, fits."""
    run = Run(words["followup"], tmp_path, FillDisk(250_000)).wait()
    assert run.code == 1 and "cusp_result.json: cannot be written" in run.text
    assert not (tmp_path / "out/cusp_result.json").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_second_run_on_one_output_is_refused(command, words, tmp_path):
    first = Run(words[command], tmp_path, pause, 1)
    try:
        first.read(until="paused\n")
        before = sorted(tmp_path.rglob("*"))
        second = Run(words[command], tmp_path).wait()
        assert second.code == 1
        assert "another run is writing it" in second.text
        assert sorted(tmp_path.rglob("*")) == before
    finally:
        first.process.kill()
        first.wait()
