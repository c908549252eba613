"""pycWB's Parquet catalogs, with their `progress` and `simulations` companions."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.triggers.columns import load_parquet
from gmmplus.triggers.production import (
    ZERO_LAG,
    Columns,
    Production,
    Source,
    rho_definition,
    slide_number,
)

_SCALARS = {
    "ecor": "coherent_energy",
    "ECOR": "coherent_energy_norm",
    "norm": "packet_norm",
    "gnet": "network_sensitivity",
    "anet": "network_alignment_factor",
    "inet": "network_index",
}
_ARRAYS = {
    "rho": ["rho", "rho_alt"],
    "netcc": ["net_cc", "sky_cc", "subnet_cc", "subnet_cc2"],
    "neted": ["net_energy_disb", "net_null", "net_energy", "like_sky", "energy_sky"],
    "Qveto": ["q_veto", "q_factor"],
    "Lveto": ["Lveto0", "Lveto1", "Lveto2"],  # only in catalogs converted from cWB's files
    "size": ["n_pixels_core", "sky_size"],
    "volume": ["n_pixels_total", "n_pixels_positive"],
}
_PER_DETECTOR = {
    "time": "time",
    "start": "event_start",
    "stop": "event_stop",
    "lag": "time_lag",
    "snr": "data_energy",
    "sSNR": "signal_energy",
    "xSNR": "cross_energy",
    "null": "null_energy",
    "noise": "noise_rms",
    "hrss": "hrss",
    "frequency": "central_freq",
    "duration": "duration",
    "bandwidth": "bandwidth",
}
_LACKS = {
    "Lveto": "pycWB does not compute Lveto: drop it from `features`.",
    "Qveto": "Run pycWB with its Qveto step, or drop it from `features`.",
}


def is_catalog(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" and "config" in _metadata(path)


def read(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    """A catalog under cWB's names, with its livetime or its injections."""
    metadata = _metadata(path)
    try:
        config, jobs = json.loads(metadata["config"]), json.loads(metadata.get("jobs", "[]"))
        rows = load_parquet(path).reset_index(drop=True)
        # A restarted job writes its triggers again.
        rows = rows.drop_duplicates(["job_id", "id", "trial_idx", "lag_idx"], keep="last")
        columns = _under_cwb_names(rows, config["ifo"])
        n = len(config["ifo"])
        triggers = {f"time[{i}]": columns[f"time[{i}]"] for i in range(n)}
        kept = [*wanted, "rho[0]", "ecor", "penalty"]
        triggers |= {name: columns[name] for name in kept if name in columns}
        run, lag = rows["job_id"].to_numpy(), rows["lag_idx"].to_numpy()
        unshifted = np.all([columns[f"lag[{i}]"] == 0 for i in range(n)], axis=0)
        slides = _Slides(config, jobs, lag[unshifted], lag[~unshifted])
        triggers |= {
            "run": run,
            "slide": slides.number(run, lag),
            "entry": rows.index.to_numpy(),
            "vetoed": np.zeros(len(rows), bool),
        }
        livetime = injections = None
        if config.get("injection") or ("injection" in rows and rows["injection"].notna().any()):
            injections = _injections(_companion(path, "simulations.parquet"))
            triggers |= _match(rows, columns, injections)
        else:
            progress = _companion(path, path.name.replace("catalog", "progress"))
            livetime = _livetime(progress, slides, n)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: it or a companion lacks {error}. Use pycWB's own.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: it or a companion is damaged. Copy them again.") from error
    network = tuple(detectors or config["ifo"])
    source = Source(path, "pycWB", network, frozenset(columns), rho_definition(columns), _LACKS)
    return Production(source, triggers, livetime, injections)


def _metadata(path: Path) -> dict[str, bytes]:
    from pyarrow import parquet

    try:
        metadata = parquet.read_schema(path).metadata or {}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: truncated, or not a Parquet file. Copy it again.") from error
    return {key.decode(): value for key, value in metadata.items()}


def _companion(catalog: Path, name: str) -> pd.DataFrame:
    path = catalog.with_name(name)
    if path == catalog or not path.exists():
        name = "progress.parquet" if path == catalog else name
        raise InputError(f"{catalog}: its companion {name} is missing. Put it in the same folder.")
    return load_parquet(path)


def _under_cwb_names(rows: pd.DataFrame, detectors: Sequence[str]) -> Columns:
    names = {name: name for name in rows.select_dtypes("number")} | _SCALARS
    names |= {f"{b}[{i}]": name for b, parts in _ARRAYS.items() for i, name in enumerate(parts)}
    for branch, name in _PER_DETECTOR.items():
        for i, detector in enumerate(detectors):
            names[f"{branch}[{i}]"] = f"{name}_{detector}"
            if name in rows:  # older catalogs hold a list a row
                rows = rows.assign(**{f"{name}_{detector}": [float(x[i]) for x in rows[name]]})
    columns = {branch: rows[name].to_numpy() for branch, name in names.items() if name in rows}
    if len(rows) and not np.any(columns.get("Qveto[1]", 0)):  # 0, not null, when not computed
        columns = {name: values for name, values in columns.items() if "Qveto" not in name}
    return columns


class _Slides:
    """pycWB numbers lags by their place in a list, where the first need not be zero lag."""

    def __init__(
        self, config: dict, jobs: list[dict], unshifted: np.ndarray, shifted: np.ndarray
    ) -> None:
        self.jobs = {job["index"]: job for job in jobs}
        first_is_zero = not config.get("lagOff") and 0 not in shifted
        self.zero_lags = np.unique([*unshifted, *([0] if first_is_zero else [])])
        shifts = {index: tuple(job.get("shift") or ()) for index, job in self.jobs.items()}
        kinds = sorted({shift for shift in shifts.values() if any(shift)})
        numbers = {shift: number for number, shift in enumerate(kinds, 1)}
        self.super_lags = {index: numbers.get(shift, 0) for index, shift in shifts.items()}

    def number(self, run: np.ndarray, lag: np.ndarray) -> np.ndarray:
        super_lag = pd.Series(run).map(self.super_lags).fillna(0).to_numpy()
        first_is_zero = 0 in self.zero_lags
        lag = np.where(np.isin(lag, self.zero_lags), ZERO_LAG, lag + (not first_is_zero))
        return slide_number(lag, super_lag)


def _livetime(progress: pd.DataFrame, slides: _Slides, n: int) -> Columns:
    done = progress[progress["status"] == "completed"]
    done = done.drop_duplicates(["job_id", "trial_idx", "lag_idx"], keep="last")
    run, lag = done["job_id"].to_numpy(), done["lag_idx"].to_numpy()

    def of_job(value: Any) -> np.ndarray:
        by_job = {index: value(job) for index, job in slides.jobs.items()}
        return done["job_id"].map(by_job).to_numpy(float)

    start = of_job(lambda job: job.get("analyze_start", job.get("start_time")))
    rows = {
        "run": run,
        "slide": slides.number(run, lag),
        "live": done["livetime"].to_numpy(float),
        "span": of_job(lambda job: job.get("analyze_end", job.get("end_time"))) - start,
    }
    rows["shifts"] = rows["slide"].astype(float)
    for i in range(n):
        rows[f"start[{i}]"] = start - of_job(lambda job, i=i: (job.get("shift") or [0] * n)[i])
    return rows


def _injections(simulations: pd.DataFrame) -> Columns:
    # cWB's mdc tree leaves out what fell in time that was not analysed, and so does this.
    skipped = simulations.filter(regex="vetoed_cat[012]").fillna(False).any(axis=1)
    rows = simulations[~skipped & simulations["job_id"].notna()]
    return {
        "run": rows["job_id"].to_numpy(np.int64),
        "factor": rows["trial_idx"].to_numpy(float),
        "injection_time": rows["gps_time"].to_numpy(float),
        "waveform": rows["name"].to_numpy(object),
        "hrss": rows["hrss"].to_numpy(float),
        "snr": np.full(len(rows), np.nan),
        "begins": rows["real_start"].to_numpy(float),
        "ends": rows["real_end"].to_numpy(float),
    }


def _match(rows: pd.DataFrame, columns: Columns, injections: Columns) -> Columns:
    """A trigger belongs to the latest injection of its job and trial that it overlaps."""
    factor = rows["trial_idx"].to_numpy(float)
    spans = pd.DataFrame(
        {"run": rows["job_id"].to_numpy(np.int64), "factor": factor, "stop": columns["stop[0]"]}
    ).sort_values("stop")
    latest = pd.merge_asof(
        spans,
        pd.DataFrame(injections).sort_values("begins"),
        left_on="stop",
        right_on="begins",
        by=["run", "factor"],
    )
    latest = latest.set_axis(spans.index).sort_index()
    time = latest["injection_time"].where(latest["ends"] >= columns["start[0]"])
    return {
        "factor": factor,
        "injection_time": time.to_numpy(),
        "reach": np.full(len(rows), np.inf),
    }
