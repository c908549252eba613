import numpy as np
import pandas as pd
import pytest

from gmmplus.errors import InputError
from gmmplus.jobs import Job, store

ROWS = np.arange(6.0).reshape(2, 3)


def test_a_key_follows_values_and_contents_and_not_order_or_place(tmp_path):
    unlike = [ROWS, ROWS + 1e-15, ROWS.reshape(3, 2), ROWS.view(int), ROWS.tolist(), 1, "1", None]
    assert len(set(map(store.digest, unlike))) == len(unlike)
    assert store.digest({"a": ROWS, "b": 1}) == store.digest({"b": 1, "a": ROWS.copy("F")})
    for name, text in {"a": "same", "b": "same", "c": "other"}.items():
        (tmp_path / name).write_text(text)
    a, b, c = (store.digest(tmp_path / name) for name in "abc")
    assert a == b != c


@pytest.mark.parametrize(
    ("name", "value"),
    [("a.npz", {"x": [ROWS, np.int64(3)], "y": "é"}), ("a.parquet", pd.DataFrame({"x": [1.5]}))],
)
def test_a_job_is_done_only_while_its_files_are_whole_and_have_its_key(name, value, tmp_path):
    def job(key="k", writes=()):
        return Job(tmp_path, "job", lambda _: value, result=name, key=key, writes=writes)

    assert not job().done()
    job().run()
    same = np.testing.assert_equal if name == "a.npz" else pd.testing.assert_frame_equal
    same(job().load(), value)
    assert job().done() and not job("other").done() and not job(writes=["lost"]).done()
    whole = (tmp_path / name).read_bytes()
    for size in (0, 10, len(whole) - 10):
        (tmp_path / name).write_bytes(whole[:size])
        assert not job().done()
        with pytest.raises(InputError, match="damaged"):
            job().load()


def test_nothing_is_pickled_or_unpickled(tmp_path):
    objects = np.array([{}], object)
    with pytest.raises(ValueError, match="allow_pickle"):
        store.save(tmp_path / "a.npz", objects)
    np.savez(tmp_path / "a.npz", manifest=b'{"key": "k", "value": {"array": "x"}}', x=objects)
    assert not store.holds(tmp_path / "a.npz", "k")
