import numpy as np
import pytest

from followup.data.psd import estimate_curve, read_curve
from followup.errors import FollowupError

RATE, SIZE = 1024, 4096


def estimate(values):
    starts = np.arange(0, len(values) - SIZE + 1, SIZE // 2)
    return estimate_curve(values, starts, SIZE, RATE, (20, 448))


@pytest.mark.parametrize("seconds", [8, 28])
def test_the_inverse_of_an_estimate_is_unbiased(seconds):
    noise = np.random.default_rng(1).standard_normal((20, seconds * RATE))
    weights = np.array([2 / RATE / estimate(values).psd for values in noise])
    assert weights.mean() == pytest.approx(1, abs=0.02)
    assert weights.var() < 1 / seconds  # a plain median's is about 7 / seconds


def test_an_estimate_keeps_a_line_and_ignores_a_glitch():
    times = np.arange(64 * RATE) / RATE
    values = np.random.default_rng(2).standard_normal(len(times)) + np.sin(2 * np.pi * 60.1 * times)
    values[9000] = 1e4
    curve = estimate(values)
    near = np.abs(curve.frequencies - 60) < 2
    # The sine's power. A steady line needs no correction for the median, which is about 1 / ln 2.
    assert 0.5 < curve.psd[near].sum() / 4 < 0.8
    assert np.median(curve.psd) == pytest.approx(2 / RATE, rel=0.1)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("10.5 4e-46\n20 9e-46\n", "ascii"),
        ("# ASD\n10.5\t2e-23\n\n20\t3e-23  # the end\n", "ascii"),
        ('O3, Hanford\r\n"f","psd"\r\n"10.5","4E-46"\r\n20, 9E-46\r\n,\r\n', "utf-8-sig"),
        ("Fréquence;ASD\n10,5;2,0e-23\n20;3,0e-23\n", "utf-16"),
    ],
)
def test_psd_and_asd_files_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "curve.txt").write_text(text, encoding=encoding)
    curve = read_curve(str(tmp_path / "curve.txt"))
    np.testing.assert_allclose([curve.frequencies, curve.psd], [[10.5, 20], [4e-46, 9e-46]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 1e-46\n20 oops\n30 1e-46", "line 2"),
        ("30 1e-46\n10 1e-46", "rising frequency"),
        ("10 1e-46 1e-46\n30 1e-46 1e-46", "line 1: expected two numbers"),
        ("f,psd\nn/a,1e-46\n20,1e-46\n30,1e-46", "line 2"),
        ("10 1\n30 1", "neither a strain PSD nor an ASD"),
        ("10 1e-23\n20 -1e-23\n30 1e-23", "not a positive number at 15 Hz"),
        ("10 1e-46\n20 nan\n30 1e-46", "not a positive number at 15 Hz"),
        ("16 1e-46\n30 1e-46", "covers 16 to 30 Hz"),
    ],
)
def test_a_bad_psd_file_is_an_error(tmp_path, text, message):
    (tmp_path / "curve.txt").write_text(text)
    with pytest.raises(FollowupError, match=f"curve.txt.*{message}"):
        read_curve(str(tmp_path / "curve.txt")).at(np.array([15.0, 25.0]))


def test_files_from_real_analyses(shared):
    for name in ("aligo_O3actual_H1.txt", "GW190521_glitch_median_PSD_L1.dat"):
        psd = read_curve(str(shared / "public/strain" / name)).at(np.array([150.0]))
        assert 3e-24 < np.sqrt(psd[0]) < 5e-24
