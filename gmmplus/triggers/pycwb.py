"""pycWB's Parquet catalogs, with their `jobs`, `progress` and `simulations` companions."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from gmmplus.errors import InputError
from gmmplus.io.loading import load_parquet
from gmmplus.triggers.paths import companion
from gmmplus.triggers.production import (
    ZERO_LAG,
    Columns,
    Production,
    Selection,
    Source,
    network_of,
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
_TASK = ["job_id", "trial_idx", "lag_idx"]  # what pycWB finishes, or does not, as a whole


def is_catalog(path: Path) -> bool:
    keys = {"pycwb_settings", "config"}  # the second before pycWB 1.1.0a6
    return path.suffix.lower() == ".parquet" and not keys.isdisjoint(_metadata(path))


def read(path: Path, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
    """A catalog under cWB's names, with its livetime or its injections."""
    try:
        return _Catalog(path).production(wanted, detectors)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: it or a companion lacks {error}. Use pycWB's own.") from error
    except (OSError, ValueError, zlib.error) as error:
        raise InputError(f"{path}: it or a companion is damaged. Copy them again.") from error


class _Catalog:
    """The finished part of a run: a crash or a partial merge leaves the rest out of every count."""

    def __init__(self, path: Path) -> None:
        self.path, self.metadata = path, _metadata(path)
        self.companions: list[Path] = []
        current = self.metadata.get("pycwb_settings")
        config = json.loads(current)["settings"] if current else json.loads(self.metadata["config"])
        self.config, self.network = config, config["ifo"]
        self.jobs = self._jobs()
        rows = load_parquet(path).reset_index(drop=True)
        rows = rows.drop_duplicates(["id", *_TASK], keep="last")  # a restart writes them again
        labelled = "injection" in rows and rows["injection"].notna().any()
        self.simulated = bool(config.get("injection") or labelled)
        self.done = None
        if current or not self.simulated:
            self.done = self._finished(rows)
            rows = rows[_tasks(rows).isin(_tasks(self.done))]
        self.rows, self.columns = rows, _under_cwb_names(rows, self.network)

    def production(self, wanted: Sequence[str], detectors: Sequence[str] | None) -> Production:
        triggers = {f"time[{i}]": times for i, times in enumerate(self._own_times())}
        kept = [*wanted, "rho[0]", "ecor", "penalty"]
        triggers = {name: self.columns[name] for name in kept if name in self.columns} | triggers
        triggers |= {
            "run": self.rows["job_id"].to_numpy(np.int64),
            "slide": self._slides(self.rows),
            "entry": self.rows.index.to_numpy(),
            "vetoed": np.zeros(len(self.rows), bool),
        }
        injections = self._injections() if self.simulated else None
        source = Source(
            self.path,
            "pycWB",
            network_of(self.path, self.network, detectors),
            frozenset(self.columns),
            rho_definition(self.columns),
            _LACKS,
            selection=Selection(flags=[]),
            companions=tuple(reversed(self.companions)),
        )
        if injections is None:
            return Production(source, triggers, self._livetime())
        return Production(source, triggers | self._matches(injections), None, injections)

    def _companion(self, *places: Path) -> pd.DataFrame:
        path = next((place for place in places if place.exists()), None)
        if path is None:
            raise InputError(
                f"{self.path}: its companion {places[0].name} is missing. Put it in the same "
                "folder; `pycwb merge` writes it."
            )
        self.companions.append(path)
        return load_parquet(path)

    def _jobs(self) -> pd.DataFrame:
        """By number: `start` and `span`, `shift[i]`, `super_lag`, and pycWB's own fields."""
        if manifest := self.metadata.get("pycwb_jobs_manifest"):
            path = self.path.with_name("jobs.parquet")
            listed = [json.loads(text) for text in self._companion(path)["job_json"]]
            if _metadata(path)["pycwb_job_manifest_id"] not in manifest:
                raise InputError(f"{path}: is of another run than {self.path.name}. Use its own.")
        else:
            text = self.metadata.get("jobs", b"[]")
            packed = "pycwb_inline_jobs_encoding" in self.metadata
            listed = json.loads(zlib.decompress(text) if packed else text)
        shifts = [tuple(job.get("shift") or [0] * len(self.network)) for job in listed]
        kinds = {shift: k for k, shift in enumerate(sorted(set(filter(any, shifts))), 1)}
        start, stop = (
            np.array([job.get(f"analyze_{end}", job.get(f"{end}_time")) for job in listed], float)
            for end in ("start", "end")
        )
        jobs = {
            "start": start,
            "span": stop - start,
            "super_lag": [kinds.get(x, 0) for x in shifts],
        }
        jobs |= {f"shift[{i}]": [x[i] for x in shifts] for i in range(len(self.network))}
        self.lag_array = listed[0].get("lag_array") if listed else None
        return pd.DataFrame(jobs, [job["index"] for job in listed], dtype=float)

    def _finished(self, rows: pd.DataFrame) -> pd.DataFrame:
        progress = self._companion(companion(self.path, "progress"))
        done = progress[progress["status"].fillna("completed") == "completed"]
        done = done.drop_duplicates(_TASK, keep="last")
        held = rows.groupby(_TASK).size()
        missing = done.get("n_triggers", 0) - held.reindex(_tasks(done), fill_value=0).to_numpy()
        # Only a task that was cut short, and so is the last of its job, has no row.
        unlisted = ~held.index.isin(_tasks(progress))
        if (missing > 0).any() or held[unlisted].sum() > held.sum() / 2:
            raise InputError(
                f"{self.path}: does not hold the triggers that {self.companions[-1].name} lists. "
                "Use the two files of one merge, and select triggers with `cut`."
            )
        return done

    def _of_job(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.jobs.reindex(rows["job_id"]).fillna({"super_lag": 0})

    def _own_times(self) -> np.ndarray:
        """pycWB's times hold the super-lag but not the lag, unless they came from cWB's files."""
        jobs, each = self._of_job(self.rows), range(len(self.network))
        times, lags = (np.array([self.columns[f"{x}[{i}]"] for i in each]) for x in ("time", "lag"))
        starts = np.array([jobs["start"] - jobs[f"shift[{i}]"] for i in each])
        left_out = lags.any(axis=0) & (np.ptp(times - starts, axis=0) < 0.1)
        return np.where(left_out, starts + (times + lags - starts) % jobs["span"].to_numpy(), times)

    def _slides(self, rows: pd.DataFrame) -> np.ndarray:
        """pycWB numbers lags by their place in a list, where the first need not be zero lag."""
        if self.simulated:  # whose super-lags only lend it more noise
            return np.full(len(rows), ZERO_LAG)
        lagged = np.any([self.columns[f"lag[{i}]"] for i in range(len(self.network))], axis=0)
        seen, first = self.rows["lag_idx"].to_numpy(), self.config.get("lagOff") or 0
        zero = {*seen[~lagged], *([] if first or 0 in seen[lagged] else [0])}
        if self.lag_array:
            zero = {k for k, shifts in enumerate(self.lag_array) if not any(shifts)}
        lag = rows["lag_idx"].to_numpy()
        lag = np.where(np.isin(lag, list(zero)), ZERO_LAG, lag + (first or 0 not in zero))
        return slide_number(lag, self._of_job(rows)["super_lag"].to_numpy())

    def _livetime(self) -> Columns:
        assert self.done is not None
        jobs, slide = self._of_job(self.done), self._slides(self.done)
        return {
            "run": self.done["job_id"].to_numpy(np.int64),
            "slide": slide,
            "live": self.done["livetime"].to_numpy(float),
            "span": jobs["span"].to_numpy(),
            "shifts": (slide - slide_number(np.zeros(1), jobs["super_lag"].to_numpy())) * 1.0,
        } | {
            f"start[{i}]": (jobs["start"] - jobs[f"shift[{i}]"]).to_numpy()
            for i in range(len(self.network))
        }

    def _injections(self) -> Columns:
        # A fragment lies one folder down.
        whole_run = [folder / "simulations.parquet" for folder in self.path.absolute().parents[:2]]
        fragment = self.path.name.startswith("catalog_")
        rows = self._companion(companion(self.path, "simulations"), *whole_run[: 1 + fragment])
        # cWB's mdc tree leaves out what fell in time that was not analysed, and so does this.
        skipped = rows.filter(regex="vetoed_cat[012]").fillna(False).any(axis=1)
        rows = rows[~skipped & rows["job_id"].notna()]
        if self.done is not None:
            rows = rows[_tasks(rows, 2).isin(_tasks(self.done, 2))]
        numbers = rows.reindex(columns=["hrss", "snr", "target_snr", "distance"]).astype(float)
        return {name: values.where(values > 0).to_numpy() for name, values in numbers.items()} | {
            "run": rows["job_id"].to_numpy(np.int64),
            "factor": rows["trial_idx"].to_numpy(float),
            "injection_time": rows["gps_time"].to_numpy(float),
            "waveform": rows["name"].fillna(rows.get("approximant", "")).to_numpy(object),
            "begins": rows["real_start"].to_numpy(float),
            "ends": rows["real_end"].to_numpy(float),
        }

    def _matches(self, injections: Columns) -> Columns:
        """A trigger belongs to the latest injection of its job and trial that it overlaps."""
        rows, shift = self.rows, np.nan_to_num(self._of_job(self.rows)["shift[0]"])
        spans = pd.DataFrame(
            {
                "run": rows["job_id"].to_numpy(np.int64),
                "factor": rows["trial_idx"].to_numpy(float),
                "stop": self.columns["stop[0]"] + shift,
            }
        )
        ordered, listed = spans.sort_values("stop"), pd.DataFrame(injections).sort_values("begins")
        latest = pd.merge_asof(
            ordered, listed, left_on="stop", right_on="begins", by=["run", "factor"]
        )
        latest = latest.set_axis(ordered.index).sort_index()
        overlaps = (latest["ends"] > self.columns["start[0]"] + shift).to_numpy()
        # pycWB's own label finds no injection, but it shows up the list of another run.
        labels = rows.get("injection", [None] * len(rows))
        labelled = np.array([label["gps_time"] if label else np.nan for label in labels])
        known = np.isin(labelled.round(3), injections["injection_time"].round(3))
        if known.sum() < np.isfinite(labelled).sum() / 2:
            overlaps = known
        return {
            "factor": spans["factor"].to_numpy(),
            "injection_time": np.where(overlaps, latest["injection_time"], labelled),
            "reach": np.where(overlaps, np.inf, 0),
        }


def _tasks(rows: pd.DataFrame, levels: int = 3) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[_TASK[:levels]].astype(np.int64))


def _metadata(path: Path) -> dict[str, bytes]:
    from pyarrow import parquet

    try:
        metadata = parquet.read_schema(path).metadata or {}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: truncated, or not a Parquet file. Copy it again.") from error
    return {key.decode(): value for key, value in metadata.items()}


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
