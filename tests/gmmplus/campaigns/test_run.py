import csv
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

from followup import waveforms
from followup.campaign import run as method
from followup.campaign.plan import make_plan
from followup.campaign.settings import Campaign
from gmmplus.campaigns import run
from gmmplus.campaigns.alone import rerun
from gmmplus.errors import InputError
from gmmplus.io.campaigns import read_table
from gmmplus.io.config import read_yaml, validate
from tests.campaigns import CUSP, SMALL
from tests.gmmplus.jobs.runs import run_in_sandbox
from tests.samples import DEMO

pytestmark = pytest.mark.usefixtures("undrawn")

ONE_MODEL = SMALL | {"model_names": ["cusp"]}


@pytest.fixture(autouse=True)
def evidences(monkeypatch):
    """The seed of each evidence that is computed, which happens in this process."""
    seeds, evidence = [], method.evidence

    def counted(*given, seed, **named):
        seeds.append(seed)
        return evidence(*given, seed=seed, **named)

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(method, "evidence", counted)
    return seeds


@pytest.fixture
def campaign(monkeypatch, tmp_path):
    """Run a campaign, without drawing its report."""
    monkeypatch.setattr(run, "write_report", lambda folder: None)
    return lambda name="out", **changes: run.run_campaign(
        Campaign(**ONE_MODEL | changes), tmp_path / name
    )


def run_in_sandboxes(settings, folder):
    """As a cluster would: each job sees only the files that it names."""
    run.set_up(settings, folder)
    while jobs := run.plan(folder):
        for job in jobs:
            run_in_sandbox(job, folder.with_name(job.name))
    run.finish(folder, {})
    return read_table(folder)


def test_the_command_writes_tables_and_a_report_in_which_labels_stay_text(cli, tmp_path):
    label = "=cmd|<b>$x^$"
    injections = [CUSP | {"label": label}, {"model": "noise"}]
    Path("c.yaml").write_text(yaml.safe_dump(SMALL | {"injections": injections, "realisations": 4}))
    status, text = cli("campaign", "c.yaml")
    assert (status, "Evidences: 16 ok" in text) == (0, True)
    folder = tmp_path / "c-results"
    table = pd.read_csv(folder / "realisations.csv")
    first, second = csv.DictReader((folder / "correlations.csv").read_text().splitlines())
    assert (first["label"], second["label"]) == (f"'{label}", "noise")
    factors = table["ln_bayes_factor"].to_numpy().reshape(2, 4, 2)
    assert float(first["r"]) == pytest.approx(np.corrcoef(factors[0].T)[0, 1])
    assert factors[0].min() > 3 > factors[1].max()

    page = (folder / "report.html").read_text()
    assert "=cmd|&lt;b&gt;" in page and "<b>" not in page
    assert "not expected to be diagonal" in page and "rescaled to an SNR" in page
    assert page.count('src="data:image/png') == page.count("src=") == 5

    status, text = cli("campaign", "c.yaml", "--only", f"{label}:3")
    assert status == 0 and all(repr(float(value)) in text for value in factors[0, 3])
    for name, cause in (("noise:4", "no realisation noise:4"), ("noise", "such as A2:17")):
        status, text = cli("campaign", "c.yaml", "--only", name)
        assert status == 1 and cause in text

    Path("saved").mkdir()
    for name in ("campaign.json", "realisations.parquet"):
        shutil.copy(folder / name, "saved")
    assert cli("report", "saved")[0] == 0
    assert Path("saved/report.html").read_text() == page


def test_an_interrupted_campaign_resumes_to_the_same_table_in_any_batches(
    campaign, evidences, monkeypatch, tmp_path
):
    campaign("whole", realisations=5, batch_size=5)
    counted = method.evidence

    def interrupted(*given, **named):
        if len(evidences) == 5 + 3:
            raise KeyboardInterrupt
        return counted(*given, **named)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(method, "evidence", interrupted)
        campaign(realisations=5, batch_size=2)
    with pytest.raises(InputError, match="batches are missing"):
        run.finish(tmp_path / "out", {})
    assert not (tmp_path / "out/realisations.csv").exists()
    campaign(realisations=5, batch_size=1)
    assert evidences[8:] == evidences[2:5]
    assert (
        len({(tmp_path / name / "realisations.csv").read_bytes() for name in ("out", "whole")}) == 1
    )


def test_work_is_reused_only_while_its_settings_and_inputs_stand(campaign, evidences, tmp_path):
    def computed(**changes):
        evidences.clear()
        campaign(**{"realisations": 1, "psd_source": str(psd)} | changes)
        return len(evidences)

    psd = tmp_path / "psd.txt"
    psd.write_text("10 1e-46\n500 1e-46\n")
    assert computed() == 1
    assert computed(realisations=2, injections=[{"model": "noise"}, CUSP]) == 3
    assert computed() == 0
    assert len(read_table(tmp_path / "out")) == 1
    for change in (
        {"seed": 1},
        {"trigger_time": 1.3e9},
        {"minimum_frequency": 24},
        {"priors": {"cusp": {"f_high": "Uniform(25, 200)"}}},
        {"model_options": {"cusp": {"cutoff": "exponential"}}},
        {"injections": [CUSP | {"snr": 9}]},
        {"injections": [CUSP | {"parameters": {"f_high": 100, "time_offset": 0}}]},
    ):
        assert computed(**change) == 1, change
    psd.write_text("10 2e-46\n500 1e-46\n")
    assert computed() == 1


def test_a_failure_is_marked_and_tried_again(campaign, evidences, monkeypatch):
    def dies(path, value, key=""):
        if path.parent.name == "batches" and value["realisation"][0]:
            raise MemoryError("no room")
        save(path, value, key)

    save = run.store.save
    with monkeypatch.context() as patch:
        patch.setattr(run.store, "save", dies)
        table = campaign()
        assert list(table["status"]) == ["ok", "failed"]
        assert table["message"][1] == "no room" and np.isnan(table["ln_bayes_factor"][1])
    assert list(campaign()["status"]) == ["ok", "ok"]
    assert len(evidences) == 3
    with pytest.raises(InputError, match=r"every realisation failed.*silent"):
        campaign(injections=[CUSP | {"parameters": {"f_high": 5}}])


def test_real_strain_is_staged_and_a_gap_fails_only_its_realisation(campaign, evidences, tmp_path):
    strain = shutil.copytree(DEMO / "strain", tmp_path / "strain", copy_function=shutil.copyfile)
    changes = {
        "data_source": str(strain),
        "psd_source": {name: str(strain / f"{name}_psd.txt") for name in ("H1", "L1")},
        "trigger_time": [1238400210, 1238400300, 1238403373],
        "realisations": 3,
    }
    settings = Campaign(**ONE_MODEL | changes)
    table = run_in_sandboxes(settings, tmp_path / "out")
    assert list(table["status"]) == ["ok", "failed", "ok"]
    assert "no strain at GPS 1238400300" in table["message"][1]
    alone = rerun(settings, "cusp", 2, tmp_path / "nowhere")
    assert alone["ln_bayes_factor"][0] == table["ln_bayes_factor"][2]

    with h5py.File(strain / "H-H1_SIM-1238403371-8.hdf5", "r+") as file:
        file.visititems(lambda _, item: item.write_direct(-item[:]) if is_strain(item) else None)
    evidences.clear()
    again = campaign(**changes)
    assert evidences == [table["seed"][2]]
    assert again["ln_bayes_factor"][2] != table["ln_bayes_factor"][2]


def is_strain(item):
    return isinstance(item, h5py.Dataset) and item.size > 1000


def test_an_injected_models_file_travels_and_a_change_to_it_is_seen(campaign, tmp_path):
    file, rows = tmp_path / "waveform.txt", np.full((300, 4), 1e-20)
    np.savetxt(file, rows)
    options = {"file": str(file), "frequency_step": 0.5}
    changes = {"injections": [{"model": "supernova", "options": options}], "realisations": 1}
    before = run_in_sandboxes(Campaign(**ONE_MODEL | changes), tmp_path / "out")
    np.savetxt(file, 2 * rows)
    assert campaign(**changes)["injected_snr"][0] == pytest.approx(2 * before["injected_snr"][0])


def test_one_bank_serves_every_realisation_and_a_rerun(campaign, monkeypatch, tmp_path):
    cusp = waveforms.BUILT_IN["cusp"]
    monkeypatch.setitem(waveforms.BUILT_IN, "cusp", lambda: replace(cusp(), fast=False))
    priors = {"ra": 1, "dec": 0.5, "psi": 0.3, "f_high": "Uniform(80, 120)"}
    changes = {"priors": {"cusp": priors}, "bank_size": 512, "maximum_frequency": 500}
    settings = Campaign(**ONE_MODEL | changes)
    table = run_in_sandboxes(settings, tmp_path / "out")
    assert set(table["engine"]) == {"bank"}
    assert len(list(tmp_path.glob("out/banks/*"))) == 1
    for folder in ("out", "nowhere"):
        alone = rerun(settings, "cusp", 1, tmp_path / folder)
        assert alone["ln_bayes_factor"][0] == table["ln_bayes_factor"][1]
    plain = campaign(**changes | {"bank_size": 0, "engine": "marginalised", "error": 0.1})
    assert set(plain["engine"]) == {"marginalised"}
    assert plain["ln_bayes_factor"].to_numpy() == pytest.approx(table["ln_bayes_factor"], abs=0.5)


def test_the_case_study_has_the_papers_grid_and_about_its_distances():
    path = Path(__file__).parents[3] / "configs/bbh-vs-cusp.yaml"
    plan = make_plan(validate(Campaign, read_yaml(path), path))
    assert (len(plan.realisations()), plan.banked) == (1000, ["bbh"])
    for label, distance in {"A1": 6500, "A2": 8000, "D2": 13000}.items():
        data, (injection,) = plan.noise(label, 0), plan.realisation(label, 0).injections
        truth, snr = method.inject(data.interferometers, injection, data.trigger_time)
        assert (snr, truth["luminosity_distance"]) == (6, pytest.approx(distance, rel=0.03))
    assert (data.interferometers[0].duration, data.interferometers[0].sampling_frequency) == (
        4,
        2048,
    )
