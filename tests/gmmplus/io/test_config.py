import subprocess
import sys
from pathlib import Path

import pytest

from followup.settings import Settings
from gmmplus.errors import InputError
from gmmplus.io.config import read_yaml, validate
from gmmplus.settings import HandoverSettings

ROOT = Path(__file__).parents[3]
CONFIG = """
detectors: [H1, L1]
trigger_time: 1126259462.42
data_source: {H1: H1.hdf5, L1: [a.gwf, b.gwf]}
psd_source: median
model_names: [cusp, kink, sine_gaussian, bbh]
duration: 4
minimum_frequency: 20
maximum_frequency: 896
time_window: 0.1
checks: auto
priors:
  cusp: {f_high: "Uniform(25, 512)", amplitude: "LogUniform(1e-23, 1e-18)"}
"""


def load(folder, old="", new=""):
    path = folder / "config.yaml"
    path.write_text(CONFIG.replace(old, new))
    return validate(Settings, read_yaml(path), path)


def test_paths_are_relative_to_the_config(tmp_path):
    (tmp_path / "psd.txt").touch()
    settings = load(tmp_path, "median", "{H1: psd.txt, L1: AdV}")
    assert settings.of("data_source", "L1") == [str(tmp_path / "a.gwf"), str(tmp_path / "b.gwf")]
    assert settings.psd_source == {"H1": str(tmp_path / "psd.txt"), "L1": "AdV"}
    assert Settings.model_validate(settings.model_dump(mode="json")) == settings


def test_keywords_take_any_case_and_a_tilde_need_name_no_user(tmp_path):
    assert load(tmp_path, "median", "Median").of("psd_source", "H1") == "median"
    assert load(tmp_path, "H1.hdf5", "GWOSC").of("data_source", "H1") == ["gwosc"]
    assert load(tmp_path, "H1.hdf5", "~no1/a").of("data_source", "H1") == [f"{tmp_path}/~no1/a"]


@pytest.mark.parametrize(
    "text",
    [
        "2015-09-14 09:50:45.42",
        "'2015-09-14T09:50:45.42Z'",
        "2015-09-14T11:50:45.42+02:00",
        "2015-09-14 09:50:45.42 UTC",
        "{H1: 1126259400, L1: '1126259462.42'}",
    ],
)
def test_times(tmp_path, text):
    time = load(tmp_path, "1126259462.42", text).of("trigger_time", "L1")
    assert time == pytest.approx(1126259462.42, abs=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[H1, L1]", "[]", "at least 1"),
        ("[H1, L1]", "[H1, h1]", "listed twice"),
        ("[H1, L1]", "[H1, V1]", "nothing is given for V1"),
        ("1126259462.42", "yesterday", "not a time"),
        ("1126259462.42", "2015-09-14", "not a time"),
        ("1126259462.42", "0001-01-01T09:50", "not a time"),
        ("1126259462.42", ".nan", "not a time"),
        ("time_window", "time_windw", "did you mean `time_window`"),
        ("  cusp:", "  cups:", "priors names cups"),
        ("896", "15", "must lie above"),
        ("checks: auto", "replicates: 1000000", "less than or equal to 10000"),
        ("checks: auto", "match_thresholds: [97, 99]", "less than 1"),
        (
            "4\nminimum_frequency: 20\nmaximum_frequency: 896",
            "512\nmaximum_frequency: 8192",
            "Lower",
        ),
    ],
)
def test_mistakes(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, old, new)


def test_the_shipped_configs_name_files_that_exist():
    shipped = {
        "configs/followup.yaml": Settings,
        "tests/data/followup.yaml": HandoverSettings,
    }
    for name, schema in shipped.items():
        settings = validate(schema, read_yaml(ROOT / name), ROOT / name)
        assert Path(settings.of("data_source", "H1")[0]).is_dir()
        assert Path(settings.of("psd_source", "H1")).is_file()


def test_settings_load_without_the_heavy_libraries():
    code = "import sys, gmmplus.settings; print({'bilby', 'gwpy', 'uproot'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_error_names_keys_and_none_of_pydantics_types(tmp_path):
    with pytest.raises(
        InputError, match=r"data_source\.H1\.0: Input should be a valid str"
    ) as error:
        load(tmp_path, "H1.hdf5", "[5]")
    assert "[" not in str(error.value)
