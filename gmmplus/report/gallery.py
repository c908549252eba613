"""The search's `figures/`: every picture of its page, and for a paper's, a PDF and its numbers."""

import base64
import io
import re
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from gmmplus.io.files import replacing
from gmmplus.io.tables import write_tables
from gmmplus.report.page import embed

FOLDER, PRINT_DPI = "figures", 200
_OURS = re.compile(
    r"(grid|features|background|cumulative|strain|efficiency|(hrss|snr|distance)50|energy|limits"
    r"|steadiness|tail|overtraining|fits|glitches)-.*\.(png|pdf|csv)"
)


@dataclass
class Gallery:
    """Nothing is written until all are drawn."""

    files: dict[str, bytes] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def keep(self, figure: Figure, name: str, numbers: pd.DataFrame | None = None) -> str:
        """Its URL. A figure that comes with its `numbers` is one to print."""
        stem = self._unused(name)
        url = embed(figure) if numbers is None else embed(figure, PRINT_DPI)
        self.files[f"{stem}.png"] = base64.b64decode(url.partition(",")[2])
        if numbers is not None:
            figure.set_layout_engine("none")  # it is laid out already
            figure.savefig(picture := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
            self.files[f"{stem}.pdf"], self.tables[f"{stem}.csv"] = picture.getvalue(), numbers
        return url

    def keep_table(self, table: pd.DataFrame, name: str) -> str:
        """Its path from the page."""
        self.tables[file := f"{self._unused(name)}.csv"] = table
        return f"{FOLDER}/{file}"

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            with replacing(folder / FOLDER / name) as scratch:
                scratch.write_bytes(content)
        write_tables({folder / FOLDER / name: table for name, table in self.tables.items()})
        for old in folder.glob(f"{FOLDER}/*"):  # of results that the page no longer shows
            if _OURS.fullmatch(old.name) and old.name not in {*self.files, *self.tables}:
                old.unlink()

    def _unused(self, name: str) -> str:
        """Periods may differ only in punctuation or case, and files then must not."""
        stem = re.sub(r"[^\w+.]+", "-", name)[:60]
        used = {each.rpartition(".")[0].casefold() for each in (*self.files, *self.tables)}
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        return next(each for each in names if each.casefold() not in used)
