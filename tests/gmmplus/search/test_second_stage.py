"""The whole stage, on a small search whose triggers are glitches put into white noise."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gwpy.timeseries import TimeSeries

import gmmplus
from gmmplus.errors import InputError
from gmmplus.ranking import second_stage
from gmmplus.search.strain import weighed
from gmmplus.strain import weighing
from gmmplus.triggers import read
from tests.gmmplus.jobs.condor.test_dag import run_dag
from tests.samples import CHUNKS, WNB, as_table, later, write

pytestmark = pytest.mark.usefixtures("undrawn")

START, SPAN, RATE, ASD = 1_300_000_000, 192, 1024, 1e-23
SIMULATED = START + 200  # the simulation's start
COMPONENTS = {"signal_components": [2], "background_components": [2], "folds": 3}
EVENT = START + 47.5  # a signal at zero lag, between the glitches


@pytest.fixture(scope="module", autouse=True)
def one_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield


def wavelets(start, times, frequencies, snrs):
    clock = np.arange(RATE) / RATE - 0.5
    values = np.zeros(SPAN * RATE)
    for time, frequency, snr in zip(times - start, frequencies, snrs, strict=True):
        turns = clock * frequency
        wave = np.exp(-(turns**2).clip(max=50)) * np.cos(2 * np.pi * turns)
        values[round((time - 0.5) * RATE) :][:RATE] += (
            snr * wave * ASD / np.sqrt(2 * np.sum(wave**2) / RATE)
        )
    return values


def save(folder, name, start, values):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name[0]}-{name}_TEST-{start}-{len(values) // RATE}.hdf5"
    TimeSeries(values, t0=start, sample_rate=RATE, name=f"{name}:STRAIN").write(path)


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    """The settings. The attributes are the bundled triggers', but for times and frequencies."""
    folder, rng = tmp_path_factory.mktemp("search"), np.random.default_rng(0)
    glitches, bursts = START + np.arange(3.0, 93, 2), SIMULATED + np.arange(3.0, 183, 2)
    for name, sign in (("L1", 1), ("H1", -1)):
        noise = rng.standard_normal((2, SPAN * RATE)) * ASD * np.sqrt(RATE / 2)
        noise[0] += wavelets(START, glitches, rng.uniform(50, 120, 45), rng.uniform(-20, 20, 45))
        noise[0] += wavelets(START, np.array([EVENT]), [250], [15 * sign])
        for start in (START, START + 400):
            save(folder / "strain", name, start, noise[0])
        save(folder / "strain", name, SIMULATED, noise[1])
        signals = wavelets(SIMULATED, bursts, np.geomspace(60, 300, 90), np.full(90, 6 * sign))
        save(folder / "mdc", name, SIMULATED, signals)

    lags = np.repeat(np.arange(6), 45)
    first = np.tile(glitches, 6)
    second = glitches[(np.tile(np.arange(45), 6) + lags) % 45]
    first[22] = second[22] = EVENT
    noise = as_table(CHUNKS[:1])[:270].assign(time_L1=first, time_H1=second, lag=lags, slag=0)
    noise["frequency[0]"] = np.where(first == EVENT, 250, 80)
    signal = as_table([WNB])[:90].assign(time_L1=bursts, time_H1=bursts, injection_time=bursts)
    signal = signal.assign(factor=2.0, **{"frequency[0]": np.geomspace(60, 300, 90)})
    listed = {"injection_time": bursts, "factor": 2.0, "waveform": "W", "snr": 12 * np.sqrt(2)}
    pd.DataFrame(listed).to_parquet(folder / "mdc_signal.parquet")
    for name, table in (("noise", noise), ("signal", signal)):
        write(folder / f"wave_{name}.parquet", table.assign(**{"duration[0]": 0.01}))
    return gmmplus.load_settings(
        **{"background": folder / "wave_noise.parquet", "signal": folder / "wave_signal.parquet"},
        **{"strain": [folder / "strain"], "mdc": [folder / "mdc"], "model": folder / "model.npz"},
        **COMPONENTS | {"livetime": "450s", "zero_lag_time": "90s"},
    )


@pytest.fixture(scope="module")
def staged(search):
    gmmplus.train(search).save(search.model)
    return gmmplus.Model.load(search.model)


def test_the_signal_comes_first_and_slides_score_as_they_were_stored(search, staged, monkeypatch):
    table = gmmplus.score(search.background, staged, search)
    assert table["gps_time"][0] == EVENT and table["ifar_is_bound"][0]
    assert table["statistic"].is_monotonic_decreasing and table["far"].is_monotonic_increasing

    monkeypatch.setattr(weighing, "weigh", None)  # all is kept
    slides = gmmplus.score(search.background, staged, search, all_lags=True).query("lag > 0")
    stored = staged.periods[0].background.set_index("entry").loc[slides["entry"]]
    for column in ("T", "log_coherence", "statistic"):
        np.testing.assert_allclose(slides[column], stored[column], atol=1e-4)
    again = gmmplus.score(table, staged, search)
    np.testing.assert_array_equal(again["far"], table["far"])


def test_without_strain_is_the_model_that_never_had_it(search, staged):
    plain = search.changed(strain={}, mdc={})
    expected = gmmplus.score(search.background, gmmplus.train(plain), plain)
    found = gmmplus.score(search.background, staged, search.changed(without_strain=True))
    assert "statistic" not in expected and found["statistic"].equals(found["T"])
    pd.testing.assert_frame_equal(
        found[expected.columns.drop("model_id")], expected.drop(columns="model_id")
    )
    with pytest.raises(InputError, match="trained with strain"):
        gmmplus.score(search.background, staged, plain)


def test_a_census_knows_nothing_of_the_triggers_that_its_fold_scores(search, staged):
    period = staged.periods[0]
    found = weighed(read(search.background, staged.attributes).slid(), search)
    assert period.split.by == "time"
    before = second_stage.take_censuses(found, period.split)
    for fold, own in enumerate(period.scoring(found.triggers)):
        sharing = np.isin(found.times, found.times[own]).any(axis=1)
        weights = second_stage.weights_of(found.triggers).reshape(len(own), -1) + sharing[:, None]
        changed = type(found)(found.sources, second_stage.with_weights(found.triggers, weights))
        after = second_stage.take_censuses(changed, period.split)
        same = [
            np.array_equal(a.log_rates, b.log_rates) for a, b in zip(before, after, strict=True)
        ]
        assert same[fold] and not all(same)


def test_a_candidate_without_strain_has_the_rate_of_its_t(search, staged, tmp_path):
    for path in Path(search.strain["all"][0]).glob("L-*"):
        shutil.copy(path, tmp_path)
    found = gmmplus.score(
        search.background, staged, search.changed(strain={"all": [str(tmp_path)]})
    )
    alone = gmmplus.score(search.background, staged, search.changed(without_strain=True))
    assert found["log_coherence"].isna().all()
    assert list(found.sort_values("entry")["far"]) == list(alone.sort_values("entry")["far"])


def test_new_slides_without_strain_give_only_the_rates_of_t(search, staged, tmp_path):
    """Even to candidates that have strain."""
    table = pd.read_parquet(search.background[0])
    candidates = write(tmp_path / "wave_new.parquet", later(table.query("lag == 0"), 400))
    slides = later(table.query("lag > 0"), 10_000)
    live = pd.DataFrame({"lag": range(1, 6), "slag": 0, "live": 20.0})
    named = {"background": write(tmp_path / "wave_slides.parquet", slides, live)}
    found, alone = (
        gmmplus.score(candidates, staged, own, **named).sort_values("entry")
        for own in (search, search.changed(without_strain=True))
    )
    assert set(found["background"]) == {"own"} and found["log_coherence"].notna().all()
    assert (found["far"].to_numpy() >= alone["far"].to_numpy()).all()


def test_background_that_lacks_strain_keeps_the_rate_above_each_level():
    rng = np.random.default_rng(0)
    first_stage = rng.standard_normal(100_000)
    whole = first_stage + rng.exponential(2, len(first_stage))
    gappy = np.where(rng.random(len(whole)) < 0.4, np.nan, whole)
    found = second_stage.filled(first_stage, gappy, first_stage, gappy)
    for level in (0, 5, 10):
        assert (found > level).sum() == pytest.approx((whole > level).sum(), rel=0.1)


def test_sensitivity_is_set_beside_that_of_t(search, staged):
    result = gmmplus.measure_sensitivity(search.signal, staged, search)
    assert list(result.table[["ranking", "baseline"]].iloc[0]) == ["statistic", "T"]
    assert (staged.periods[0].signals["log_coherence"] > 5).mean() > 0.9
    with pytest.raises(InputError, match="--mdc"):
        gmmplus.measure_sensitivity(search.signal, staged, search.changed(mdc={}))


def test_a_dag_gives_the_local_model_and_the_report_shows_the_strain(search, staged, cli):
    Path("gmmplus.yaml").write_text(search.changed(model=Path("model.npz")).model_dump_json())
    assert cli("train", "--scheduler", "condor")[0] == 0
    assert "weigh-" in Path("dag/round.dag").read_text()
    run_dag(Path.cwd())
    assert gmmplus.Model.load("model.npz").identity == staged.identity
    assert cli("score", *search.background)[0] == cli("report", ".")[0] == 0
    assert Path("figures/strain-L1H1.png").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(time_H1=table["time_H1"] + 0.6 * table["lag"]), "lagStep"),
        (lambda table: table.drop(columns="duration[0]"), "duration"),
        (lambda table: later(table, 200), "holds only noise"),
        (lambda table: later(table, 10_000), "most of its slid triggers have no strain"),
    ],
)
def test_a_background_that_cannot_be_weighed_is_refused(search, tmp_path, change, message):
    path = write(tmp_path / "wave_bad.parquet", change(pd.read_parquet(search.background[0])))
    with pytest.raises(InputError, match=message):
        gmmplus.train(search.model_copy(update={"background": (path,)}))


def test_wrong_sources_are_refused(search, staged, cli):
    words = ["score", *search.background, "--model", search.model]
    for extra, message in [
        (["--strain", "nowhere"], "nowhere: no such file, or no strain in it. Check --strain"),
        (["--strain", "gaussian"], "what the search saw"),
        (["--mdc", "x"], "Give --strain too"),
        (["--strain", "x", "--without-strain"], "contradicts"),
    ]:
        status, text = cli(*words, *extra)
        assert status == 1 and message in text
    assert not list(Path().iterdir())
    with pytest.raises(InputError, match="simulation=1"):
        gmmplus.measure_sensitivity(search.signal, staged, search.changed(mdc=search.strain))
