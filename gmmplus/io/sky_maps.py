"""Multi-order HEALPix maps in FITS, as `ligo.skymap` reads and writes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from gmmplus.io.files import replacing
from gmmplus.io.units import utc


def write(path: Path, uniq: np.ndarray, density: np.ndarray, result: Mapping[str, Any]) -> None:
    columns = [
        fits.Column("UNIQ", "K", array=uniq),
        fits.Column("PROBDENSITY", "D", "sr-1", array=density),
    ]
    table, data = fits.BinTableHDU.from_columns(columns), result["data"]
    moment = utc(np.array([data["trigger_time"]]))[0]
    table.header.update(
        {
            "PIXTYPE": "HEALPIX",
            "ORDERING": "NUNIQ",
            "COORDSYS": "C",
            "MOCORDER": (int(uniq.max()).bit_length() - 3) // 2,
            "INDXSCHM": "EXPLICIT",
            "INSTRUME": ",".join(data["detectors"]),
            "DATE-OBS": str(moment),
            "MJD-OBS": (moment - np.datetime64("1858-11-17")) / np.timedelta64(1, "D"),
            "CREATOR": "gmmplus",
        }
    )
    if name := result["settings"]["name"]:
        table.header["OBJECT"] = name.encode("unicode_escape").decode()  # FITS holds only ASCII
    with replacing(path) as scratch:
        table.writeto(scratch)
