"""Every parser gives back what was written, and meets any other text with a value or a refusal."""

from contextlib import suppress
from datetime import datetime, timedelta
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

import gmmplus
from followup.data.frames import strain_files
from followup.data.psd import read_curve
from followup.errors import FollowupError
from followup.settings import Time
from followup.waveforms.notation import parse_prior
from gmmplus.errors import InputError
from gmmplus.io import safe_yaml
from gmmplus.io.config import read_yaml, validate
from gmmplus.io.tables import read_table, write_table
from gmmplus.io.units import format_duration, parse_duration
from gmmplus.settings import Settings
from gmmplus.triggers import read
from gmmplus.triggers.lists import read_events, read_segments
from gmmplus.triggers.segments import within

seeded = settings(derandomize=True, deadline=None, max_examples=60)
gps = st.floats(7e8, 2e9)
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
ends = st.sampled_from(["\n", "\r\n", "\r", "\n\n"])
styles = st.sampled_from([(",", "."), (" ", "."), ("\t", "."), ("|", "."), (";", "."), (";", ",")])
names = st.text(
    st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from("='-@ "), min_size=1
)


def made_of(*words):
    """Text that is nearly right finds more faults than random letters do."""
    return st.lists(st.sampled_from(words) | st.text(max_size=1), max_size=14).map("".join)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "a.txt"


def save(file, rows, style, end, encoding):
    separator, point = style
    lines = (separator.join(str(cell).replace(".", point) for cell in row) for row in rows)
    file.write_bytes(end.join(lines).encode(encoding))


@seeded
@given(st.floats(1e-4, 1e12))
def test_a_printed_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=5e-3)
    assert parse_duration(f"{seconds!r}s") == seconds


@seeded
@given(made_of("1", "0", ".", "e99", "9" * 400, "-", " ", "yr", "d", "ms", "inf", "nan"))
def test_any_duration_is_positive_or_refused(text):
    with suppress(InputError):
        assert 0 < parse_duration(text) < np.inf


@seeded
@given(st.floats(0, 3e8), st.sampled_from(["T", " "]), st.sampled_from(["", "Z", " UTC", "+00:00"]))
def test_a_utc_date_is_its_gps_time(seconds, separator, zone):
    moment = datetime(2017, 1, 1) + timedelta(seconds=seconds)  # no leap second is later
    expected = (moment - datetime(1980, 1, 6)).total_seconds() + 18
    parsed = TypeAdapter(Time).validate_python(moment.isoformat(separator) + zone)
    assert parsed == pytest.approx(expected, abs=1e-5)


@seeded
@given(made_of("2015-09-14 ", "0001-01-01T", "9999-12-31 ", "09:50", ":60", "+09:00", "1e9", "nan"))
@example("0001-01-01T09:50")
def test_any_time_is_a_gps_time_or_refused(text):
    with suppress(ValidationError):
        assert 0 <= TypeAdapter(Time).validate_python(text) < 2**31


@seeded
@given(st.floats(1e-25, 1e3), st.floats(1.01, 1e4), st.sampled_from(["Uniform", "LogUniform"]))
def test_a_prior_has_the_bounds_that_were_written(low, factor, kind):
    prior = parse_prior("x", f"{kind}({low!r}, maximum={low!r} * {factor!r})", (20, 512))
    assert (type(prior).__name__, prior.minimum, prior.maximum) == (kind, low, low * factor)


@seeded
@given(
    st.lists(st.tuples(gps, st.floats(-1e30, 1e30)), min_size=1, unique_by=itemgetter(0)),
    styles,
    ends,
    encodings,
)
def test_a_table_reads_back(file, rows, style, end, encoding):
    save(file, [["Triggers"], ["GPS_time", "norm"], *rows], style, end, encoding)
    triggers = read([file], ["norm"]).triggers
    np.testing.assert_allclose(triggers[["time[0]", "norm"]], rows, rtol=1e-12, atol=1e-300)


@seeded
@given(made_of("1238400000", "1", "-", "inf", "1e400", "9" * 30, ",", ",", ";", '"', "\n", "true"))
def test_any_table_has_times_or_is_refused(file, text):
    file.write_text(f"time,lag,run\n{text}", encoding="utf-8")
    with suppress(InputError):
        assert np.isfinite(read([file]).times).all()


@seeded
@given(st.lists(st.tuples(gps, st.floats(0, 1e8)), min_size=1), styles, ends, encodings)
def test_a_segment_list_vetoes_what_it_lists(file, spans, style, end, encoding):
    rows = np.cumsum(spans, axis=1)
    save(file, [["start", "stop"], *rows.tolist()], style, end, encoding)
    times = (rows.reshape(-1, 1) + np.array([-1, 0, 1])).reshape(-1, 1)
    expected = ((rows[:, 0] <= times) & (times < rows[:, 1])).any(axis=1)
    np.testing.assert_array_equal(within(times[:, 0], read_segments([file])), expected)


@seeded
@given(made_of("1238400000", "1238400010.5", " ", " ", ",", ";", "\n", "#", "GW1", "e9", "-", '"'))
@example("1238400000 \x1b")
def test_any_list_of_times_is_sound_or_refused(file, text):
    file.write_text(text, encoding="utf-8")
    with suppress(InputError):
        assert (np.diff(read_segments([file]).ravel()) >= 0).all()
    with suppress(InputError):
        assert all(6e8 < time < 2.2e9 and name for time, name in read_events(file).items())


@seeded
@given(
    st.dictionaries(st.floats(0, 8192), st.floats(1e-48, 1e-40), min_size=2),
    st.sampled_from([1, 0.5]),
    *(styles, ends, encodings),
)
def test_a_psd_or_asd_reads_back(file, psd, power, style, end, encoding):
    rows = sorted(psd.items())
    save(file, [["f", "noise"], *((f, value**power) for f, value in rows)], style, end, encoding)
    curve = read_curve(str(file))
    np.testing.assert_allclose(np.c_[curve.frequencies, curve.psd], rows, rtol=1e-14)


@seeded
@given(made_of("20 1e-46\n", "30 ", "inf ", "nan", "1e-23\n", "1e300\n", "-", ",", ";", "#"))
def test_any_psd_is_positive_or_refused(file, text):
    file.write_text(f"10 1e-23\n{text}", encoding="utf-8")
    with suppress(FollowupError):
        assert 0 < read_curve(str(file)).at(np.array([15.0]))[0] < np.inf


@seeded
@given(
    st.lists(st.integers(10**9, 2 * 10**9), min_size=1),
    st.sampled_from(["H H1_X {0} 8 file://localhost{1}", "{1} {0} 8 0 0", "{1}"]),
    *(ends, encodings),
)
def test_a_frame_cache_reads_back(file, starts, form, end, encoding):
    paths = [Path(f"/data/H-H1_X-{start}-8.gwf") for start in starts]
    file.write_bytes(end.join(map(form.format, starts, paths, strict=True)).encode(encoding))
    assert strain_files(file) == paths


@seeded
@given(made_of("H H1_X ", "1238400000 ", "8 ", "- ", "nan ", "file://", "http://[", "a.gwf", "\n"))
def test_any_frame_cache_names_files_or_is_refused(file, text):
    file.write_text(text, encoding="utf-8")
    with suppress(FollowupError):
        assert all(isinstance(path, Path) for path in strain_files(file))


@seeded
@given(
    made_of("a: ", "- ", "\n", "  ", "&x ", "*x", "<<: ", "[", "]", "!!int ", "2019-13-45", "? ")
)
def test_any_yaml_is_a_mapping_or_refused(file, text):
    file.write_text(f"a: {text}", encoding="utf-8")
    with suppress(InputError):
        assert "a" in read_yaml(file)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | made_of("1d", "~", "\0", "H1"),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["first", "H1", 7]), inner),
    max_leaves=4,
)


@settings(seeded, max_examples=200)
@given(st.sampled_from(list(Settings.model_fields)), values)
def test_any_setting_is_taken_or_refused_by_name(key, value):
    try:
        assert key in validate(Settings, {key: value}, None).model_fields_set
    except InputError as error:
        assert key in str(error)


@seeded
@given(names, encodings)
def test_text_in_a_config_is_decoded_as_it_was_saved(file, name, encoding):
    file.write_text(yaml.safe_dump({"model": name}, allow_unicode=True), encoding=encoding)
    assert read_yaml(file) == {"model": name}


@seeded
@given(st.lists(names | st.sampled_from(["NA", "007", "=1+1", "'=a"]), min_size=1, max_size=4))
def test_names_in_a_csv_file_are_inert_and_read_back(file, texts):
    write_table(
        pd.DataFrame({"ifar_years": 1.5, "period": texts}), path := file.with_suffix(".csv")
    )
    assert not pd.read_csv(path, dtype=str)["period"].str.match("[-=+@]").any()
    assert list(read_table(path, ["period"])["period"]) == texts


def test_yaml_numbers_and_merges_mean_what_they_seem_to(file):
    file.write_text("a: {deep: &b {<<: {x: 1}, x: 010}}\nc: {<<: *b, y:\N{NO-BREAK SPACE}1:30}")
    assert read_yaml(file) == {"a": {"deep": {"x": 10}}, "c": {"x": 10, "y": "1:30"}}


@pytest.mark.parametrize("head", ["", "%YAML 1.1\n---\n"])
def test_released_configs_keep_their_meaning(file, head):
    """A grid's labels hold its values as they were written, and decide its seeds."""
    file.write_text(f"{head}a: [yes, No, OFF, 'no', n, 1e-5, 2.5e3, 2.5e-3, 010, 0x10]")
    assert read_yaml(file)["a"] == [True, False, False, "no", "n", "1e-5", "2.5e3", 0.0025, 10, 16]
    file.write_text(safe_yaml.dump(values := read_yaml(file)))
    assert read_yaml(file) == values


ALIASES = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(15))
LIMITS = {
    "size": ("# " + "x" * 10**6, "limit of 1 MB"),
    "nesting": ("a: " + "[" * 10**5, "limit of 20 levels"),
    "aliases": (f"a0: &a0 x\n{ALIASES}", "limit of 100,000 values"),
    "long aliases": (f"a: &a {'x' * 10**5}\nb: [{'*a,' * 200}]", "limit of 100,000 values"),
    "a loop": ("a: &a [*a]", "inside its own anchor"),
    "deep aliases": (f"a: &a {'[' * 12}{']' * 12}\nb: {'[' * 8}*a{']' * 8}", "limit of 20 levels"),
    "a key twice": ("<<: {seed: 0}\nseed: 1\nseed: 2", "line 3: seed is set twice"),
    "no date": ("\nseed: 2019-13-45", "line 2: `2019-13-45` cannot be read"),
    "python": ("seed: !!python/object/apply:os.getpid []", "could not determine a constructor"),
    "grid": ("signal_components: {first: 1, last: 201}", "at most 200"),
    "components": ("signal_components: 2001", "less than or equal to 2000"),
    "features": (f"features: [{'norm,' * 41}]", "at most 40"),
    "periods": (f"periods: {dict.fromkeys(range(201), {})}", "at most 200"),  # noqa: RUF024
}


@pytest.mark.parametrize(("text", "cause"), LIMITS.values(), ids=LIMITS)
def test_a_config_past_a_limit_is_refused(file, text, cause):
    file.write_text(text)
    with pytest.raises(InputError, match=rf"a\.txt.*{cause}"):
        gmmplus.load_settings(file)


@pytest.mark.parametrize(
    ("limit", "reader"),
    [
        ("gmmplus.io.delimited.MAX_MEGABYTES", lambda path: read([path])),
        ("gmmplus.triggers.lists.MAX_MEGABYTES", read_events),
        ("followup.data.psd.MAX_MEGABYTES", lambda path: read_curve(str(path))),
        ("followup.data.frames.MAX_CACHE_MEGABYTES", strain_files),
    ],
)
def test_a_text_file_past_its_limit_is_refused(monkeypatch, file, limit, reader):
    monkeypatch.setattr(limit, 1)
    file.write_text("#" * (10**6 + 1))
    with pytest.raises((InputError, FollowupError), match=r"a\.txt: is over the limit of 1 MB"):
        reader(file)
