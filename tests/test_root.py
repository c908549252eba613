"""The quick ROOT reader against uproot."""

import shutil

import numpy as np
import pandas as pd
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmplus.errors import InputError
from gmmplus.triggers import production, read
from gmmplus.triggers.paths import companion
from gmmplus.triggers.root import general, quick
from tests.samples import ADHOC, ATTRIBUTES, BRANCHES, CHUNKS, WNB

JOB = min(WNB.iterdir())


def assert_read_alike(path):
    compared = 0
    with path.open("rb") as file:
        for name in ("waveburst", "liveTime", "mdc"):
            ours, theirs = quick.File(file).tree(name), general.File(path).tree(name)
            assert (ours is None) == (theirs is None)
            if ours is None:
                continue
            assert (ours.entries, ours.widths) == (theirs.entries, theirs.widths)
            assert ours.record == theirs.record
            for branch, width in ours.widths.items():
                for span in [(0, 10**6), (ours.entries // 3, ours.entries // 2)]:
                    if width >= 0 or branch in ("name", "log"):
                        values = ours.array(branch, *span), theirs.array(branch, *span)
                        np.testing.assert_array_equal(*values, strict=True)
                        compared += 1
    assert compared


@pytest.mark.parametrize("path", [JOB, companion(CHUNKS[0], "live"), *sorted(ADHOC.iterdir())])
def test_every_branch_of_the_bundled_files(path):
    assert_read_alike(path)


@pytest.mark.parametrize("pattern", ["public/cwb-6.0/*BKG*", "public/*/*BNS_20*", "*/*/*/wave*V_*"])
def test_every_branch_of_older_and_flagged_files(shared, pattern):
    assert_read_alike(min(shared.glob(pattern)))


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


@settings(derandomize=True, deadline=None, max_examples=60)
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
    monkeypatch.setattr(production, "MAX_ROWS", limit)
    with pytest.raises(InputError, match=f"{place}.* over the limit of {limit:,}"):
        read(CHUNKS)
