from pathlib import Path

import h5py
import numpy as np
import pytest
from gwpy.timeseries import TimeSeries, TimeSeriesDict

from followup.analysis import prepare
from followup.cleaning.scan import Scan
from followup.errors import FollowupError, NoStrainError
from followup.network import whitened
from followup.settings import Settings

START, RATE, SECONDS = 1_200_000_000, 1024, 32
TIME = START + 16.3
SIGMA = 1e-22


def noise(detector, start=START, seconds=SECONDS, rate=RATE):
    values = SIGMA * np.random.default_rng(ord(detector[0])).standard_normal(seconds * rate)
    name = f"{detector}:TEST-STRAIN"
    return TimeSeries(values, t0=start, sample_rate=rate, name=name, channel=name)


def write(folder, series, suffix=".hdf5"):
    detector, (start, end) = series.name[:2], series.span
    path = folder / f"{detector[0]}-{detector}_TEST-{start:.0f}-{end - start:.0f}{suffix}"
    series.write(path, overwrite=True)
    return path


@pytest.fixture
def folder(tmp_path):
    for detector in ("H1", "L1"):
        write(tmp_path, noise(detector))
    np.savetxt(tmp_path / "psd.dat", [[10, 2 * SIGMA**2 / RATE], [500, 2 * SIGMA**2 / RATE]])
    return tmp_path


def load(source, **changes):
    settings = {"detectors": ["H1", "L1"], "trigger_time": TIME, "model_names": ["cusp"]}
    return prepare(Settings(**settings | {"data_source": source} | changes))


def strains(data):
    return np.array([each.frequency_domain_strain for each in data.interferometers]) / SIGMA


def peak_time(detector):
    return detector.time_array[np.argmax(whitened(detector, detector.frequency_domain_strain))]


def test_the_segment_is_the_one_that_bilby_would_transform(folder):
    ours = load(folder).interferometers[0]
    cut = noise("H1").value[round((ours.start_time - START) * RATE) :][: 4 * RATE]
    theirs = load(folder).interferometers[0]
    theirs.strain_data.roll_off = 0.4
    theirs.strain_data.set_from_time_domain_strain(cut, RATE, 4, ours.start_time)
    ratio = ours.frequency_domain_strain[100:1700] / theirs.frequency_domain_strain[100:1700]
    assert np.median(np.abs(ratio)) == pytest.approx(1, abs=1e-4)


def test_every_format_gives_the_same_data(folder, tmp_path_factory, monkeypatch):
    expected = strains(load(folder))
    frames, gwosc = tmp_path_factory.mktemp("frames"), tmp_path_factory.mktemp("gwosc")
    lines = []
    for detector in ("H1", "L1"):
        series = noise(detector)
        for start in (START, START + 16):
            path = write(frames, series.crop(start, start + 16), ".gwf")
            lines.append(f"{detector[0]} {detector}_TEST {start} 16 file://localhost{path}")
        with h5py.File(gwosc / f"{detector}.hdf5", "w") as file:
            file["meta/Detector"], file["strain/Strain"] = detector, series.value
            units = {"Xstart": START, "Xspacing": 1 / RATE, "Xunits": "second", "Yunits": ""}
            file["strain/Strain"].attrs.update(units)
    (frames / "all.lcf").write_text("\r\n".join(["# frames", *lines, "", ""]), encoding="utf-8-sig")
    (frames / "all.txt").write_text("\n".join(Path(line).name for line in lines))
    monkeypatch.setattr(TimeSeries, "fetch_open_data", lambda detector, *_, **__: noise(detector))

    for source in (
        frames,
        frames / "*.gwf",
        frames / "all.lcf",
        frames / "all.txt",
        gwosc,
        "gwosc",
    ):
        np.testing.assert_allclose(strains(load(source)), expected, atol=1e-9)


def test_a_failed_download_names_its_cause(monkeypatch):
    def refuse(*_, **__):
        raise ExceptionGroup("no source", [ValueError("Cannot find a GWOSC dataset")])

    monkeypatch.setattr(TimeSeries, "fetch_open_data", refuse)
    with pytest.raises(NoStrainError, match="Cannot find a GWOSC dataset"):
        load("gwosc")


def test_a_frame_with_two_strain_channels_needs_one_named(folder):
    first, second = noise("H1"), 2 * noise("H1")
    second.name = second.channel = "H1:CLEAN-STRAIN"
    TimeSeriesDict({each.name: each for each in (first, second)}).write(folder / "two.gwf")
    source = {"H1": folder / "two.gwf", "L1": folder}
    with pytest.raises(FollowupError, match="Name one under `channels`"):
        load(source)
    chosen = load(source, channels={"H1": "H1:CLEAN-STRAIN"})
    np.testing.assert_allclose(strains(chosen)[0], 2 * strains(load(folder / "*.hdf5"))[0])


@pytest.mark.parametrize("slide", [0, -5, 3.6])
def test_a_slide_is_undone_but_a_signals_delay_is_kept(folder, slide):
    delay = 0 if slide % 1 else 8 / RATE
    for detector, arrival, start in (
        ("H1", TIME, START),
        ("L1", TIME + slide + delay, START + 0.4),
    ):
        series = noise(detector, start)
        series.value[round((arrival - start) * RATE)] = 1000 * SIGMA
        series.write(folder / f"{detector}.h5")
    data = load(folder / "*.h5", trigger_time={"H1": TIME, "L1": TIME + slide + delay})
    arrivals = [peak_time(each) - TIME for each in data.interferometers]
    assert arrivals == pytest.approx([0, delay], abs=1 / RATE)


def test_samples_that_do_not_line_up_keep_their_times(folder):
    for detector, start in (("H1", START), ("L1", START + 0.4 / RATE)):
        series = noise(detector, start)
        after = np.arange(len(series)) / RATE + (start - START) - 16.3
        series.value[:] += 1e4 * SIGMA * np.exp(-((after / 0.003) ** 2))
        series.write(folder / f"{detector}.h5")
    first, second = strains(load(folder / "*.h5"))[:, 100:600]
    assert np.abs(np.angle(first / second)).max() < 0.05  # 0.4 samples would be 0.37


def test_the_band_and_duration_follow_the_data_the_psd_and_the_templates(folder):
    assert load(folder).band == (20, 448)
    np.savetxt(folder / "narrow.dat", [[30, 2e-47], [300, 2e-47]])
    assert load(folder, psd_source=folder / "narrow.dat").band == (30, 300)
    long = load(folder, model_names=["cusp", "sine_gaussian", "bbh"])
    assert (long.interferometers[0].duration, long.notes) == (8, [])
    early = load(folder, model_names=["bbh"], trigger_time=START + 3)
    assert early.interferometers[0].start_time == pytest.approx(START)
    assert "wrap round" in early.notes[0]


def test_a_supplied_psd_is_never_corrected_but_a_wrong_one_is_noticed(folder):
    right = load(folder, psd_source=folder / "psd.dat")
    assert right.noise_levels == pytest.approx({"H1": 1, "L1": 1}, abs=0.1)
    np.savetxt(folder / "low.dat", [[10, 1.5 * SIGMA**2 / RATE], [500, 1.5 * SIGMA**2 / RATE]])
    wrong = load(folder, psd_source=folder / "low.dat")
    detector = wrong.interferometers[0]
    psd = detector.power_spectral_density_array[detector.frequency_mask]
    np.testing.assert_allclose(psd, 1.5 * SIGMA**2 / RATE)
    assert wrong.noise_levels["H1"] == pytest.approx(4 / 3 * right.noise_levels["H1"])
    assert "times the power of its PSD" in wrong.notes[0]
    np.savetxt(folder / "low.dat", [[10, SIGMA**2 / RATE], [500, SIGMA**2 / RATE]])
    with pytest.raises(FollowupError, match=r"low\.dat is too low from 2\d to 4\d\d Hz"):
        load(folder, psd_source=folder / "low.dat")


@pytest.mark.parametrize(
    ("fill", "at", "message"),
    [
        (np.nan, 16.2, "is NaN at"),
        (np.nan, 16.5, "without a gap or NaN"),
        (0, 16.2, "silent at"),
        (1e-25, 16.35, "gated within"),
    ],
)
def test_gaps_are_errors(folder, fill, at, message):
    series = noise("L1")
    series.value[round(at * RATE) :][:200] = fill
    write(folder, series)
    with pytest.raises(FollowupError, match=f"L1.*{message}"):
        load(folder)


@pytest.mark.parametrize("fill", [np.nan, 1e-25])
def test_a_gap_away_from_the_segment_is_only_skipped(folder, fill):
    series = noise("L1")
    series.value[2 * RATE : 5 * RATE] = fill
    write(folder, series)
    data = load(folder)
    assert data.noise_levels["L1"] == pytest.approx(1, abs=0.1)
    assert any("L1 is silent from -14" in note for note in data.notes) == (fill > 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trigger_time": START + 99}, "no strain at GPS"),
        ({"trigger_time": START + 0.2}, "0.20 s before the trigger"),
        ({"duration": 64}, "does not hold a 64 s segment"),
        ({"duration": 32}, "too little data"),
        ({"duration": 2, "time_window": 1}, "tapers"),
        ({"maximum_frequency": 600}, "sampled at 1024 Hz"),
        ({"psd_source": "aLIGO_O4_high", "minimum_frequency": 1}, "covers .* Hz, not 1 to"),
        ({"psd_source": "meridian"}, "neither a file nor"),
        ({"detectors": ["H1", "X9"]}, "no detector `X9`"),
        ({"detectors": ["H1", "V1"]}, "V1.*no strain"),
        ({"data_source": "absent/*.gwf"}, "no such file"),
    ],
)
def test_what_the_data_do_not_cover_is_an_error(folder, changes, message):
    with pytest.raises(FollowupError, match=message):
        load(folder, **changes)


def test_wrong_and_broken_files_are_errors(folder):
    with pytest.raises(FollowupError, match="wanted the strain of L1, but it holds H1"):
        load(next(folder.glob("H-*")))
    frame = write(folder, noise("H1"), ".gwf")
    frame.write_bytes(frame.read_bytes()[:5000])
    with pytest.raises(FollowupError, match="cannot be read"):
        load({"H1": frame, "L1": folder})
    (2 * noise("H1")).write(folder / "H1_other.hdf5")
    with pytest.raises(FollowupError, match="two files differ"):
        load(folder / "*.hdf5")


def test_gaussian_noise_is_seeded_by_detector_and_has_its_psd():
    data = load("gaussian", psd_source="AdV", duration=16)
    assert data.noise_levels == pytest.approx({"H1": 1, "L1": 1}, abs=0.04)
    swapped = load("gaussian", psd_source="AdV", duration=16, detectors=["L1", "H1"])
    np.testing.assert_array_equal(strains(swapped)[::-1], strains(data))
    other = load("gaussian", psd_source="AdV", duration=16, seed=1)
    assert not np.allclose(strains(other), strains(data))


def test_an_injection_has_the_snr_that_was_asked_for(folder):
    cusp = {"model": "cusp", "parameters": {"f_high": 200, "ra": 1, "dec": 0, "psi": 0}, "snr": 15}
    psd = folder / "psd.dat"
    added = strains(load(folder, psd_source=psd, injections=[cusp])) - strains(load(folder))
    assert 4 * np.sum(np.abs(added) ** 2) / (2 / RATE) / 4 == pytest.approx(15**2)
    with pytest.raises(FollowupError, match="Add or remove dec, f_high, psi"):
        load(folder, injections=[cusp | {"parameters": {"ra": 1}}])


def test_the_default_duration_holds_a_long_injection_but_stays_within_the_limit():
    def segment_for(**changes):
        given = {"detectors": "H1 L1", "data_source": "gaussian", "psd_source": "aLIGO_O4_high"}
        settings = Settings(**given, trigger_time=1e9, maximum_frequency=60, **changes)
        data = prepare(settings)
        return data.interferometers[0].duration, data.notes

    binary = dict.fromkeys(["ra", "dec", "psi", "phase", "theta_jn", "chi_1", "chi_2"], 0.1)
    binary = {"model": "bbh", "snr": 9, "parameters": binary | {"chirp_mass": 6, "mass_ratio": 1}}
    assert segment_for(model_names=["cusp"], injections=[binary])[0] == 16
    duration, notes = segment_for(model_names=["bbh"], priors={"bbh": {"chirp_mass": 0.05}})
    assert duration == 512 and "wrap round" in notes[0]


@pytest.mark.parametrize("fill", [0, 1e-25])
def test_a_gate_in_the_segment_is_inpainted_and_leaves_no_transient(folder, fill):
    series = noise("L1")
    series.value[:] += 300 * SIGMA * np.sin(2 * np.pi * 9 * np.arange(len(series)) / RATE)
    series.value[15 * RATE :][:200] = fill
    write(folder, series)
    data = load(folder, remove_glitches=False)
    assert list(data.gates) == ["L1"] and "gated" in data.notes[0]
    assert Scan(each := data.interferometers[1], TIME).loudest(each.frequency_domain_strain).snr < 6
    assert data.noise_levels["L1"] == pytest.approx(1, abs=0.15)


def test_cwbs_lists_and_file_urls_name_the_same_strain(folder):
    paths = sorted(folder.glob("*.hdf5"))
    (folder / "a.in").write_text("".join(f"{path}\n" for path in paths))
    (folder / "a.frames").write_text("".join(f"file://localhost{path}\n" for path in paths))
    for source in (folder / "a.in", folder / "a.frames", [path.as_uri() for path in paths]):
        np.testing.assert_array_equal(strains(load(source)), strains(load(folder)))


def test_osdf_entries_are_read_from_a_mount_or_refused(folder, monkeypatch):
    lines = [f"osdf:///{folder.name}/{path.name}\n" for path in folder.glob("*.hdf5")]
    (folder / "a.frames").write_text("".join(lines))
    with pytest.raises(FollowupError, match=r"line 1: osdf:.*Fetch the file"):
        load(folder / "a.frames")
    monkeypatch.setattr("followup.text.OSDF_MOUNTS", [str(folder.parent)])
    np.testing.assert_array_equal(strains(load(folder / "a.frames")), strains(load(folder)))


@pytest.mark.parametrize("suffix", [".hdf5", ".gwf"])
def test_gwoscs_masks_are_read(folder, suffix):
    injections, quality = np.full(SECONDS, 23, np.int32), np.full(SECONDS, 127, np.int32)
    injections[16], quality[16] = 21, 127 - 32
    path, series = write(folder, noise("H1")), noise("H1")
    if suffix == ".gwf":
        path.unlink()
        masks = {"H1:GWOSC-4KHZ_R1_INJMASK": injections, "H1:GWOSC-4KHZ_R1_DQMASK": quality}
        masks = {x: TimeSeries(v, t0=START, dt=1, name=x, channel=x) for x, v in masks.items()}
        TimeSeriesDict({series.name: series} | masks).write(path.with_suffix(suffix))
    else:
        with h5py.File(path, "w") as file:
            file["strain/Strain"], file["meta/Detector"] = series.value, "H1"
            file["strain/Strain"].attrs.update(Xstart=START, Xspacing=1 / RATE)
            file["quality/injections/Injmask"], file["quality/simple/DQmask"] = injections, quality
    data = load(folder)
    assert data.hardware_injections == {"H1": ["burst"]}
    assert data.notes == ["H1 fails GWOSC's quality flags BURST_CAT2 at this time."]
    assert load(folder, trigger_time=TIME + 3).hardware_injections == {}


def test_a_time_series_goes_into_one_detector_as_it_is(folder):
    times = np.arange(-200, 200) / RATE
    glitch = 30 * SIGMA * np.exp(-((times / 0.02) ** 2)) * np.cos(2 * np.pi * 100 * times)
    np.savetxt(folder / "glitch.txt", np.c_[times, glitch])
    entry = {
        "model": "time_series",
        "detector": "l1",
        "options": {"file": str(folder / "glitch.txt")},
    }
    data = load(folder, injections=[entry | {"parameters": {"amplitude": 1}}])
    added = strains(data) - strains(load(folder))
    assert not added[0].any()
    series = np.fft.irfft(added[1]) * data.interferometers[1].sampling_frequency
    assert series.max() == pytest.approx(30, rel=0.05)
    assert data.interferometers[1].time_array[series.argmax()] == pytest.approx(TIME, abs=1e-3)
