"""Inputs that do not belong together, and those that only look as if they did not."""

import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gmmplus
from gmmplus.errors import InputError
from gmmplus.triggers import read
from gmmplus.triggers.paths import companion
from gmmplus.triggers.selection import select
from tests.samples import (
    ADHOC,
    ATTRIBUTES,
    CHUNKS,
    SECONDS,
    WNB,
    altered,
    as_table,
    later,
    tables,
    train,
    write,
)

UNTIMED = ["run", "lag", "slag", "live"]
H1_VETO = np.array([[1238400000.0, 1238400300.0]])


def keeping(condition):
    def change(branches):
        keep = condition(branches)
        branches.update({key: values[keep] for key, values in branches.items()})

    return change


def test_another_chunks_livetime_is_refused(tmp_path):
    path = altered(tmp_path)
    shutil.copyfile(companion(CHUNKS[1], "live"), companion(path, "live"))
    table = write(tmp_path / "a.parquet", tables(CHUNKS[:1])[0], tables(CHUNKS[1:2])[1])
    for each in (path, table):
        with pytest.raises(InputError, match="no livetime in live_"):
            read([each])


def test_another_chunks_injections_are_refused(shared, tmp_path):
    wave = shutil.copyfile(next(ADHOC.glob("wave_*")), tmp_path / "wave_A.root")
    shutil.copyfile(shared / "cwb/lh/adhoc/mdc_LH_ADHOC_K101.M1.root", tmp_path / "mdc_A.root")
    with pytest.raises(InputError, match=r"match no row of mdc_A\.root"):
        read([wave])


@pytest.mark.parametrize("lost", [[2], [6, 8], [2, 3, 6, 8]])
def test_missing_jobs_are_refused(tmp_path, lost):
    path = altered(tmp_path, keeping(lambda branches: ~np.isin(branches["run"], lost)))
    with pytest.raises(InputError, match=r"wave_X.*chance cannot explain"):
        read([CHUNKS[1], path])


def jobs(rng, glitches, recurrences=1, scatter=0.0, count=300):
    """Jobs of unlike lengths and rates, with so many glitches in a usual one."""
    live = pd.DataFrame({"run": np.arange(count), "lag": 1, "slag": 0})
    live["start"] = 1.3e9 + 2000.0 * live["run"]
    live["live"] = rng.choice([100.0, 600, 1200], count)
    live["stop"] = live["start"] + live["live"]
    rates = glitches * live["live"] / 600 * rng.lognormal(0, scatter, count)
    rows = live.loc[np.repeat(live.index, rng.poisson(rates))].reset_index(drop=True)
    rows["time_H1"] = rows["start"] + rows["live"] * rng.random(len(rows))
    rows = rows.loc[np.repeat(rows.index, rng.geometric(1 / recurrences, len(rows)))]
    rows["time_L1"] = rows["start"] + rows["live"] * rng.random(len(rows))
    return rows[["run", "lag", "slag", "time_L1", "time_H1"]], live


@pytest.mark.parametrize("glitches", [0.1, 1, 4, 20])
@pytest.mark.parametrize(("recurrences", "scatter"), [(1, 0), (15, 0), (1, 1), (5, 1.5)])
def test_jobs_that_are_empty_by_chance_count(tmp_path, glitches, recurrences, scatter):
    for seed in range(3):
        table, live = jobs(np.random.default_rng(seed), glitches, recurrences, scatter)
        found = read([write(tmp_path / "a.parquet", table, live)])
        assert found.background_seconds == live["live"].sum()


@pytest.mark.parametrize(("glitches", "share"), [(6, 0.5), (40, 0.05)])
def test_a_gap_shows_among_many_small_jobs(tmp_path, glitches, share):
    table, live = jobs(np.random.default_rng(0), glitches, 3, 0.3)
    with pytest.raises(InputError, match="chance cannot explain"):
        read([write(tmp_path / "a.parquet", table[table["run"] >= 300 * share], live)])


def test_a_simulations_missing_job_is_refused_and_its_faint_one_is_not(tmp_path):
    runs, factors = np.repeat(np.arange(4), 200), np.tile([1.0, 30.0], 400)
    mdc = pd.DataFrame({"run": runs, "factor": factors, "hrss": 1e-23 * factors, "name": "a"})
    mdc["injection_time"] = 1.3e9 + 10.0 * np.arange(800)
    mdc.to_parquet(tmp_path / "mdc_a.parquet")
    found = mdc[factors > 1].assign(time=mdc["injection_time"])
    assert len(read([write(tmp_path / "a.parquet", found)]).injections) == 800
    with pytest.raises(InputError, match="no trigger of job 3"):
        read([write(tmp_path / "a.parquet", found.query("run < 3"))])


@pytest.mark.parametrize("columns", [slice(None), UNTIMED], ids=["timed", "untimed"])
@pytest.mark.parametrize("seconds", [0, 4, 300])
def test_a_rerun_is_refused(tmp_path, columns, seconds):
    table, live = tables(CHUNKS[:1])
    first = write(tmp_path / "a.parquet", table, live.loc[:, columns])
    again = later(table, seconds), later(live, seconds).loc[:, columns]
    with pytest.raises(InputError, match="count twice"):
        read([first, write(tmp_path / "b.parquet", *again)])


def test_a_rerun_shows_in_tables_with_no_livetime(tmp_path):
    table = as_table(CHUNKS[:1])
    again = later(table, 0.001).assign(ecor=table["ecor"] * 1.01)
    with pytest.raises(InputError, match="count twice"):
        read([write(tmp_path / "a.parquet", table), write(tmp_path / "b.parquet", again)])


def test_more_lags_of_the_same_time_are_no_rerun(tmp_path):
    halves = [[rows[rows["lag"] % 2 == k] for rows in tables(CHUNKS[:1])] for k in range(2)]
    paths = [write(tmp_path / f"{k}.parquet", *half) for k, half in enumerate(halves)]
    assert read(paths).background_seconds == SECONDS


def test_rows_repeated_in_one_file_count_once(tmp_path):
    path = altered(tmp_path, lambda b: b.update({k: np.r_[v, v[:500]] for k, v in b.items()}))
    table, live = (pd.concat([rows, rows]) for rows in tables(CHUNKS[:1]))
    for each in (path, write(tmp_path / "a.parquet", table, live)):
        found = read([each], ATTRIBUTES)
        assert (len(found.triggers), found.background_seconds) == (1349, SECONDS)
    for rows in (table, table[:1349]):
        with pytest.raises(InputError, match="lists job 2 2 times"):
            read([write(tmp_path / "a.parquet", rows, live[UNTIMED])])


@pytest.mark.parametrize("dropped", [["slag"], ["lag", "slag"]])
def test_super_lags_are_no_candidates_without_their_column(model, tmp_path, dropped):
    table, live = tables(CHUNKS)
    expected = gmmplus.score(CHUNKS, model)[["gps_time", "far"]]
    lives = [None, live, live.drop(columns="slag")] if dropped == ["slag"] else [None]
    for k, own in enumerate(lives):
        path = write(tmp_path / f"{k}.parquet", table.drop(columns=dropped), own)
        pd.testing.assert_frame_equal(gmmplus.score(path, model)[["gps_time", "far"]], expected)
        assert own is None or read([path]).slide_seconds() == 3600
    with pytest.raises(InputError, match="Add a `slag` column"):
        read([write(path, table.drop(columns="slag"), live[["run", "lag", "live"]])])


def test_a_config_cannot_relabel_the_detectors():
    found = select(read(CHUNKS[:1], detectors=["H1", "L1"]), vetoes={"H1": H1_VETO})
    assert found.detectors == ("L1", "H1")
    assert found.triggers["time[1]"].min() > H1_VETO[0, 1] > found.triggers["time[0]"].min()
    with pytest.raises(InputError, match="holds L1 H1, not L1 V1"):
        read(CHUNKS[:1], detectors=["L1", "V1"])


def test_a_veto_that_cannot_act_is_refused(model, tmp_path):
    np.savetxt(path := tmp_path / "veto.txt", H1_VETO, "%d")
    for run in (train, lambda **s: gmmplus.score(CHUNKS, model, gmmplus.load_settings(**s))):
        with pytest.raises(InputError, match=r"veto\.txt: vetoes H2"):
            run(vetoes={"H2": path})
    one = as_table(CHUNKS).rename(columns={"time_L1": "gps_time"}).drop(columns="time_H1")
    for key, cause in (("L1", "names no detector"), ("all", "one time for each")):
        with pytest.raises(InputError, match=cause):
            select(read([write(tmp_path / "a.parquet", one)]), vetoes={key: H1_VETO})


def test_vetoes_take_a_tables_livetime_or_are_refused(tmp_path):
    table, live = tables(CHUNKS[:1])
    found = select(read([write(tmp_path / "a.parquet", table, live)]), vetoes={"H1": H1_VETO})
    assert found.background_seconds == 0.75 * SECONDS
    np.savetxt(path := tmp_path / "veto.txt", H1_VETO, "%d")
    cases = [(live[UNTIMED], None), (live.drop(columns="start[1]"), None), (None, "4d")]
    for k, (own, stated) in enumerate(cases):
        with pytest.raises(InputError, match="does not say when its livetime was"):
            train(
                background=write(tmp_path / f"{k}.parquet", table, own),
                vetoes=path,
                livetime=stated,
            )


def test_each_period_has_its_own_share_of_the_livetime(tmp_path):
    table, live = tables(CHUNKS)
    signals = as_table([WNB]).drop(columns="injection_time")
    signals = write(tmp_path / "s.parquet", pd.concat([later(signals, s) for s in (-1e6, 1e6)]))
    periods = {"a": {"end": 1238410000}, "b": {"start": 1238410000}}
    periods = {name: own | {"signal": signals} for name, own in periods.items()}
    for own in (live, live[UNTIMED]):
        model = train(background=write(tmp_path / "a.parquet", table, own), periods=periods)
        shares = [(p.background_seconds, p.zero_lag_seconds) for p in model.periods]
        assert shares == [(2 * SECONDS, 2400), (SECONDS, 1200)]
    bare = write(tmp_path / "b.parquet", table)
    for wrong in ({"periods": periods}, {"end": 1238410000}):
        with pytest.raises(InputError, match="its own"):
            train(background=bare, livetime="12d", **wrong)
    periods = {"a": periods["a"] | {"livetime": "8d"}, "b": periods["b"] | {"livetime": "4d"}}
    settings = gmmplus.load_settings(zero_lag_time="1h")
    model = train(background=bare, periods=periods, zero_lag_time="1h")
    assert [p.background_seconds / 86400 for p in model.periods] == [8, 4]
    assert set(gmmplus.score(bare, model, settings)["searched_seconds"]) == {3600}


def test_a_job_is_shared_out_where_a_period_ends():
    found = read(CHUNKS[:1]).during(np.array([[0, 1238400900.0]]))
    assert (found.background_seconds, found.slide_seconds()) == (0.75 * SECONDS, 900)
    assert found.during(np.array([[1238400750.0, 2e9]])).slide_seconds() == 150


def test_a_livetime_that_the_files_contradict_is_refused():
    with pytest.raises(InputError, match=r"has 12\.5 d of slides, not 30 d"):
        train(livetime="30d")


def rates(background, signal):
    table = gmmplus.score(
        background, train(background=background[:-1], signal=signal), all_lags=True
    )
    return table.sort_values(["time_L1", "time_H1"])[["T", "far", "p_value"]].to_numpy()


@pytest.fixture(scope="module")
def reference():
    return rates(CHUNKS, WNB)


@pytest.mark.parametrize("seed", range(4))
def test_no_rate_depends_on_how_triggers_are_divided_into_files(reference, tmp_path, seed):
    """Files are split by job or by lag, or merged with their job numbers repeating."""
    rng = np.random.default_rng(seed)

    def scatter(folder, *frames):
        pieces, key = rng.integers(1, 5) if seed else 1, rng.choice(["run", "lag"])
        piece = rng.integers(pieces, size=300)
        for k in rng.permutation(np.unique(piece[frames[-1][key]])):
            parts = (
                rows[piece[rows[key]] == k].sample(frac=1, random_state=rng) for rows in frames
            )
            yield write(tmp_path / folder / f"{rng.integers(10**9)}.parquet", *parts)

    old = list(scatter("old", *tables(CHUNKS[:2], renumber=seed % 2)))
    new = list(scatter("new", *tables(CHUNKS[2:])))
    model = train(background=old, signal=rng.permutation(list(WNB.iterdir())).tolist())
    table = gmmplus.score(rng.permutation([*old, *new]).tolist(), model, all_lags=True)
    ours = table.sort_values(["time_L1", "time_H1"])[["T", "far", "p_value"]].to_numpy()
    np.testing.assert_allclose(ours, reference, rtol=1e-12)


def test_a_small_table_takes_little_memory(tmp_path):
    (tmp_path / "a.csv").write_text("gps_time,ecor\n1238400213.97,100\n")
    tracemalloc.start()
    read([tmp_path / "a.csv"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_slides_that_have_livetime_must_have_their_triggers(tmp_path):
    table, live = tables(CHUNKS[2:])
    with pytest.raises(InputError, match="slides have none, which chance cannot explain"):
        read([write(tmp_path / "a.parquet", table.query("lag < 100"), live)])
    zero_lag = write(tmp_path / "b.parquet", table.query("lag == 0 and slag == 0"), live)
    with pytest.raises(InputError, match="but none of their triggers"):
        gmmplus.score(zero_lag, train(background=CHUNKS[:2]))
    with pytest.raises(InputError, match="no slid trigger"):
        gmmplus.measure_sensitivity(WNB, rank_by="rho[0]", background=zero_lag)


@pytest.mark.parametrize("kept", [0.003, 0.03, 0.15, 0.3, 0.6])
def test_slides_that_are_empty_by_chance_still_count(tmp_path, kept):
    table, live = tables(CHUNKS)
    noisy = pd.concat([later(table.query("lag == 5"), k / 7) for k in range(1, 30)])
    for seed in range(3):
        rows = pd.concat([table.sample(frac=kept, random_state=seed), noisy[: 500 * seed]])
        assert read([write(tmp_path / "a.parquet", rows, live)]).background_seconds == 3 * SECONDS
