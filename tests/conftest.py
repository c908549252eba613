import logging
from pathlib import Path

import pytest

import gmmplus
from gmmplus.cli import main
from tests.samples import DEMO

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=1, help="Fault trials for each command.")
    parser.addoption("--fault-seed", type=int, default=0, help="Chooses where they strike.")


@pytest.fixture(scope="session")
def shared():
    """The reference data that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session")
def model():
    """The default recipe on the sample files."""
    return gmmplus.train(gmmplus.load_settings(DEMO / "gmmplus.yaml"))


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.npz"
    model.save(path)
    return path


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run a command in an empty folder. Gives its exit status and all that it printed."""

    def run(*words):
        monkeypatch.setattr("sys.argv", ["gmmplus", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        code = stop.value.code
        text = capsys.readouterr().out + (code if isinstance(code, str) else "")
        return (1 if isinstance(code, str) else code), text

    monkeypatch.chdir(tmp_path)
    for name in ("gmmplus", "followup"):  # each run adds a handler
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    return run


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are made but not rendered, which is most of a report's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
