"""A plain table's columns, as checked numbers, times or words."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.delimited import canonical, numbers
from gmmplus.io.loading import load
from gmmplus.triggers.production import LATEST_GPS


class Table:
    """A file's columns, found by name however it spells them."""

    def __init__(self, path: Path, frame: pd.DataFrame) -> None:
        self.path, self.frame = path, frame
        self.spelling: dict[str, str] = {}
        for name in self.frame.columns:
            if canonical(name) in self.spelling:
                raise InputError(f"{path}: has two `{name}` columns. Remove one.")
            if canonical(name):
                self.spelling[canonical(name)] = name

    @staticmethod
    def load(path: Path, landmarks: Sequence[str], words: Collection[str] = ()) -> Table:
        return Table(path, load(path, landmarks, words))

    def find(self, *names: str) -> str | None:
        """The file's spelling of the first of these columns that it has."""
        return next((self.spelling[k] for k in map(canonical, names) if k in self.spelling), None)

    def words(self, *names: str) -> np.ndarray:
        column = self._need(names)
        words = self.frame[column].astype(str).fillna("").str.normalize("NFC").str.strip(" \t\0")
        self._require_filled(column, (words != "").to_numpy())
        return words.to_numpy(object)

    def times(self, *names: str, default: float | None = None, blank: bool = False) -> np.ndarray:
        values = self.numbers(*names, default=default, blank=blank).astype(float)
        if (values > LATEST_GPS).any():
            raise InputError(
                f"{self.path}: a `{self.find(*names)}` is past {LATEST_GPS:.0f}. "
                "Give GPS times in seconds."
            )
        if (column := self.find(*names)) and self.frame[column].dtype == np.float32:
            raise InputError(
                f"{self.path}: `{column}` is float32, which rounds GPS times to two minutes. "
                "Write it as float64."
            )
        return values

    def numbers(self, *names: str, default: float | None = None, blank: bool = False) -> np.ndarray:
        if default is not None and not self.find(*names):
            return np.full(len(self.frame), default)
        column = self._need(names)
        values = numbers(self.frame, column, self.path)
        if not blank:
            self._require_filled(column, np.isfinite(values))
        return values

    def _require_filled(self, column: str, filled: np.ndarray) -> None:
        if not filled.all():
            row = self.frame.index[~filled][0]
            raise InputError(
                f"{self.path}, row {row}: `{column}` is blank or infinite. Fill it in."
            )

    def _need(self, names: Sequence[str]) -> str:
        if not (column := self.find(*names)):
            raise InputError(f"{self.path}: has no `{names[0]}` column. Add one.")
        return column
