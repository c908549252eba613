"""ROOT files that are compressed otherwise, damaged, too long or many."""

import shutil

import pandas as pd
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmplus import cores
from gmmplus.errors import InputError
from gmmplus.triggers import read
from gmmplus.triggers.paths import companion
from tests.samples import ATTRIBUTES, BRANCHES, CHUNKS, WNB

JOB = min(WNB.iterdir())


@pytest.mark.parametrize("compression", [None, uproot.ZLIB(4), uproot.LZMA(1), uproot.ZSTD(1)])
def test_any_compression_gives_the_same_triggers(tmp_path, compression):
    branches = uproot.open(CHUNKS[0])["waveburst"].arrays(BRANCHES, library="np")
    with uproot.recreate(tmp_path / "wave_a:b.root", compression=compression) as file:
        file.mktree("waveburst", {key: (v.dtype, v.shape[1:]) for key, v in branches.items()})
        for rows in (slice(0, 1), slice(1, 700), slice(700, None)):
            file["waveburst"].extend({key: v[rows] for key, v in branches.items()})
    shutil.copyfile(companion(CHUNKS[0], "live"), tmp_path / "live_a:b.root")
    ours, theirs = (read([path], ATTRIBUTES).triggers for path in (tmp_path, CHUNKS[0]))
    pd.testing.assert_frame_equal(ours, theirs)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / JOB.name, read([JOB], ATTRIBUTES)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(place=st.integers(0, 400) | st.integers(-JOB.stat().st_size, -1), bit=st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_harmless(job, place, bit):
    path, whole = job
    data = bytearray(JOB.read_bytes())
    data[place] ^= 1 << bit
    path.write_bytes(data)
    try:
        found = read([path], ATTRIBUTES)
    except InputError as error:
        assert path.name in str(error)
    else:
        # ROOT keeps no checksum of a basket that would not compress, so values may differ.
        assert found.triggers.shape == whole.triggers.shape
        assert found.injections.shape == whole.injections.shape


@pytest.mark.parametrize(("limit", "place"), [(1000, "K00.M1.root: "), (2000, "files before it: ")])
def test_too_many_rows_are_refused(monkeypatch, limit, place):
    monkeypatch.setattr("gmmplus.io.loading.MAX_ROWS", limit)
    with pytest.raises(InputError, match=f"{place}.* over the limit of {limit:,}"):
        read(CHUNKS)


def test_many_files_are_read_by_processes_as_they_are_one_by_one(tmp_path, monkeypatch):
    shutil.copytree(WNB, tmp_path / "jobs")
    expected = read([tmp_path / "jobs"], ATTRIBUTES)
    monkeypatch.setattr(cores, "MANY", 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    pd.testing.assert_frame_equal(read([tmp_path / "jobs"], ATTRIBUTES).triggers, expected.triggers)
    (tmp_path / "jobs" / JOB.name).write_bytes(JOB.read_bytes()[:5000])
    with pytest.raises(InputError, match=f"{JOB.name}: unreadable"):
        read([tmp_path / "jobs"], ATTRIBUTES)
