"""From what a user names to a population."""

import difflib
import os.path
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from followup.errors import FollowupError
from followup.waveforms import model_names
from followup.waveforms.populations.named import NAMED
from followup.waveforms.populations.sources import Entry, Population, Source
from gmmplus.errors import InputError
from gmmplus.injections.lists import listed_name
from gmmplus.io.config import read_yaml, validate

TABLE_SUFFIXES = {".txt", ".dat", ".csv", ".tsv"}


def load_population(text: str, detectors: Sequence[str]) -> list[Source]:
    """A named population, a model, a table, a folder of tables or a config, in cWB's terms."""
    sources = NAMED[text]() if text in NAMED else _own(text)
    named = [replace(source, name=listed_name(source.name, detectors)) for source in sources]
    names = [source.name for source in named]
    if text not in NAMED and (twice := [name for name in names if names.count(name) > 1]):
        raise InputError(f"{text}: two waveforms would be called {twice[0]}. Rename or label one.")
    # cWB gives a signal the type of the first name in the list that contains its own.
    return sorted(named, key=lambda source: sum(other in source.name for other in set(names)))


def _own(text: str) -> list[Source]:
    path = Path(text)
    if text in model_names():
        try:
            return [Entry(model=text).source()]
        except FollowupError as error:
            raise InputError(f"{error} Give them in a YAML population.") from error
    if path.suffix.lower() in (".yaml", ".yml"):
        entries = validate(Population, read_yaml(path), path).injections
        try:
            return [entry.source() for entry in entries]
        except FollowupError as error:
            raise InputError(f"{path}: {error}") from error
    if not (text and os.path.exists(text)):  # noqa: PTH110 (Path's raises for a long name)
        known = [*NAMED, *model_names()]
        nearest = difflib.get_close_matches(text.lower(), known, n=1) or known
        raise InputError(f"`{text}` is neither a file nor a population. Try {', '.join(nearest)}.")
    tables = [path]
    if path.is_dir():
        tables = sorted(
            each for each in path.glob("[!.]*") if each.suffix.lower() in TABLE_SUFFIXES
        )
    if not tables:
        suffixes = ", ".join(sorted(TABLE_SUFFIXES))
        raise InputError(f"{path}: holds no table ({suffixes}). Check the path.")
    return [Entry(file=table).source() for table in tables]
