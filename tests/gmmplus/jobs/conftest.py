from functools import cache

import pytest

from tests.gmmplus.jobs.faults import Run
from tests.gmmplus.jobs.runs import commands, results


@pytest.fixture(scope="session")
def words(model_file, tmp_path_factory):
    """By command."""
    return commands(tmp_path_factory.mktemp("configs"), model_file)


@pytest.fixture(scope="session")
def undisturbed(words, tmp_path_factory):
    """A command's output when nothing goes wrong, its results, and the number of steps taken."""

    @cache
    def run(command):
        done = Run(words[command], folder := tmp_path_factory.mktemp(command)).wait()
        assert done.code == 0, done.text
        return folder / "out", results(folder / "out"), done.steps

    return run
