"""`score` on a data frame, as a notebook or a low-latency process calls it."""

import numpy as np
import pandas as pd
import pytest

import gmmplus
from gmmplus.errors import InputError
from tests.samples import ADHOC, BACKGROUND, CHUNKS, altered, as_table, later, train, write

RATED = ["gps_time", "T", "far", "ifar_is_bound", "background", "lag", "slag"]


@pytest.mark.parametrize("all_lags", [False, True])
def test_candidates_get_the_rates_that_their_files_got(model, all_lags):
    table = gmmplus.score(BACKGROUND, model, all_lags=all_lags)
    before = table.copy()
    again = gmmplus.score(table.sample(frac=1, random_state=0), model, all_lags=all_lags)
    pd.testing.assert_frame_equal(
        *(rows[RATED].sort_values(RATED, ignore_index=True) for rows in (again, table)), atol=1e-4
    )
    pd.testing.assert_frame_equal(table, before)


def test_one_trigger_is_scored_as_it_is_among_others_and_in_a_file(model, model_file, tmp_path):
    rows = later(as_table(CHUNKS).query("lag == 0 and slag == 0"), 1e6)
    whole = gmmplus.score(write(tmp_path / "a.parquet", rows), model).sort_values("entry")
    each = pd.concat([gmmplus.score(rows[k : k + 1], model_file) for k in range(len(rows))])
    np.testing.assert_allclose(each["T"], whole["T"], atol=1e-3)
    np.testing.assert_array_equal(each["far"], whole["far"])
    assert each["inputs_id"].nunique() == len(rows)
    assert gmmplus.score(rows[:0], model).empty


def test_a_model_that_is_trained_again_is_read_again(model, tmp_path):
    row = gmmplus.score(BACKGROUND, model)[:1]
    for each in (model, train()):
        each.save(tmp_path / "model.npz")
        assert gmmplus.score(row, tmp_path / "model.npz")["model_id"][0] == each.identity
    with pytest.raises(InputError, match="no such model"):
        gmmplus.score(row, tmp_path / "other.npz")


def test_candidates_of_a_cut_and_flagged_search_can_be_scored_again(tmp_path):
    def flag(branches):
        branches["veto_hveto_H1"] = (branches["time"][:, 1] % 20 < 1).astype(np.uint8)

    flagged = [altered(tmp_path, flag, f"wave_{k}.root", CHUNKS[k]) for k in range(2)]
    model = train(background=flagged, cut="frequency[1] > 20")
    table = gmmplus.score(flagged, model)
    np.testing.assert_array_equal(gmmplus.score(table, model)["far"], table["far"])


def test_a_frame_that_lacks_an_attribute_is_refused(model):
    with pytest.raises(InputError, match="data frame: has no usable `norm`"):
        gmmplus.score(as_table(CHUNKS[:1]).drop(columns="norm"), model)


def test_results_have_short_reprs(model):
    [why] = gmmplus.explain(gmmplus.score(BACKGROUND, model)[:1], model)
    for value in (model, model.periods[0], why, gmmplus.measure_sensitivity(ADHOC, model)):
        assert len(repr(value)) < 120
    assert "L1H1, 3 folds, 12.5 d of background" in repr(model)
