"""ROOT files that are laid out or compressed otherwise, damaged, too long or many."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmplus import cores
from gmmplus.errors import InputError
from gmmplus.triggers import read, root
from gmmplus.triggers.paths import companion
from tests.samples import ATTRIBUTES, BRANCHES, CHUNKS, DEMO, WNB, write_tree

JOB = min(WNB.iterdir())


def assert_as_uproot(path):
    """Every branch of every tree, whole and in part."""

    def compare(trees):
        for name in file.keys(filter_classname="TTree", cycle=False):
            ours, theirs = trees(name), file[name]
            rows = theirs.num_entries
            assert (ours.entries, [*ours.widths]) == (rows, theirs.keys(recursive=False))
            for branch in theirs.branches:
                if (width := ours.widths[branch.name]) < 0 and branch.name != "name":
                    continue
                whole = branch.array(library="np")
                assert whole.shape[1:] == ((width,) if width > 0 else ())
                for start, stop in ((0, 10**8), (rows // 3, rows - 1)):
                    found = ours.array(branch.name, start, stop)
                    np.testing.assert_array_equal(found, whole[start:stop], strict=True)

    with uproot.open(path) as file:
        root.read(path, compare)


def test_the_bundled_files_read_as_with_plain_uproot():
    for path in sorted(DEMO.rglob("*.root")):
        assert_as_uproot(path)


def test_baskets_inside_the_tree_read_as_with_plain_uproot():
    """ROOT wrote three trees of one layout unflushed: with no, one and many baskets a branch."""
    assert_as_uproot(Path(__file__).parents[2] / "stored" / "embedded-baskets.root")


def test_the_shared_files_read_as_with_plain_uproot(shared):
    for path in sorted(shared.rglob("*.root")):
        assert_as_uproot(path)


def test_a_layout_is_not_taken_for_a_similar_one(tmp_path):
    run, rho = np.arange(5, dtype="i4"), np.arange(15, dtype="f4").reshape(5, 3)
    for branches in (
        {"run": run, "rho": rho},
        {"run": run[:0], "rho": rho[:0]},
        {"run": run, "rho": rho, "veto": run},
        {"run": run, "veto": run, "rho": rho},
        {"run": run, "rho": rho.astype("i4")},
        {"run": run, "rho": rho[:, :2]},
        {"run": run},
    ):
        write_tree(tmp_path / "a.root", "waveburst", branches)
        assert_as_uproot(tmp_path / "a.root")


def test_a_runs_branches_are_described_once(monkeypatch):
    read([JOB], ATTRIBUTES)
    monkeypatch.delattr(uproot.reading.ReadOnlyKey, "get")
    read([WNB], ATTRIBUTES)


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
