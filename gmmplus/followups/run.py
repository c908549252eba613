"""One candidate's follow-up as jobs: fits until the analysis asks for no more, checks, a report."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from followup import analysis
from followup.checks import Check
from followup.checks.diagnosis import gather
from followup.data import Data
from followup.evidence import Fit, Score
from followup.glitch import PULSE, UNSAMPLED, WAVELET
from followup.settings import Settings
from gmmplus.followups import description, portrait, staging
from gmmplus.followups.staging import quiet_bilby
from gmmplus.io import followups as stored
from gmmplus.io import sky_maps
from gmmplus.io.config import validate
from gmmplus.io.files import read_json, replacing, write_text
from gmmplus.io.followups import BILBY, CHECK, FIT, REPORT, RESULT, SERIES, SKY, SKY_MAP, WAVEFORMS
from gmmplus.jobs import Errors, Job, Work, missing, runnable, store
from gmmplus.jobs.folders import claim
from gmmplus.jobs.local import run_rounds
from gmmplus.report.followup_summary import summary

SETTINGS, DATA = "staged/settings.json", "staged/data.npz"


def follow_up(settings: Settings, folder: Path) -> dict[str, Any]:
    """Follow up one candidate, and return what `folder / "result.json"` then holds."""
    with claim(folder, "follow-up"):
        return outcome(folder, run_rounds(set_up(settings, folder)))


@quiet_bilby()
def set_up(settings: Settings, folder: Path, census: dict[str, np.ndarray] | None = None) -> Work:
    """Read the strain, the PSDs and the models' files, and stage them in `folder`.

    `census` has a search's own glitches, by detector.
    """
    data = replace(analysis.prepare(settings), census=census or {})
    (folder / SETTINGS).unlink(missing_ok=True)  # it goes last, and vouches for the rest
    store.save(folder / DATA, staging.packed(data))
    staging.stage_files(folder, settings.model_options)
    write_text(folder / SETTINGS, settings.model_dump_json(indent=2))
    return Work(folder, plan, finish, staging.lal_files(settings.model_options))


@runnable
@quiet_bilby()
def plan(folder: Path) -> list[Job]:
    if jobs := missing(_rounds(folder)):
        stored.withdraw(folder)
    return sorted(jobs, key=lambda job: job.name != "bbh")  # the slowest first


@runnable
def finish(folder: Path, errors: Errors) -> str:
    return summary(outcome(folder, errors), folder)


def outcome(folder: Path, errors: Errors) -> dict[str, Any]:
    """What `result.json` holds, once nothing more can run; or else the first error."""
    for job, error in errors.items():
        if job.folder == folder:
            raise error
    return read_json(folder / RESULT)


def fit_key(settings: Settings, data: Data, fit: Fit) -> str:
    """A hash of the conditioned data, the settings and priors, and the model."""
    facts = [fit.label, data.trigger_time, analysis.fit_arguments(settings, fit)]
    for each in data.interferometers:
        facts += [each.name, each.start_time, each.frequency_array]
        facts += [each.frequency_domain_strain, each.power_spectral_density_array]
    if fit.model == PULSE:
        facts.append(data.census.get(str(fit.detector)))
    if analysis.is_guided(fit):
        facts.append(fit_key(settings, data, Fit(fit.model)))
    if fit.model not in UNSAMPLED:
        model, priors = analysis.model_for(settings, fit.model), settings.priors.get(fit.model)
        frequencies = each.frequency_array[each.frequency_mask]
        facts.append(staging.model_key(model, priors, data.band, frequencies))
    return store.digest(*facts)


def _rounds(folder: Path) -> Iterator[list[Job]]:
    """Each round is planned from the results of those before it."""
    given, settings, data = _staged(folder)
    inputs = [SETTINGS, DATA, *staging.file_names(given.model_options)]
    key = cache(partial(fit_key, settings, data))

    def fit_job(fit: Fit) -> Job:
        file, writes = FIT.format(fit.label), [BILBY.format(fit.label)] if _for_bilby(fit) else []
        reads = [*inputs, FIT.format(fit.model)] if analysis.is_guided(fit) else inputs
        return Job(folder, fit.label, _fit, vars(fit), reads, file, key(fit), writes)

    def portrait_job(function: Callable[..., Any], file: str, names: list[str]) -> Job:
        own, reads = store.digest([key(Fit(x)) for x in names]), [*inputs, *map(FIT.format, names)]
        return Job(folder, Path(file).stem, function, {"names": names}, reads, file, own)

    def check_job(check: Check) -> Job:
        own = store.digest([key(Fit(name)) for name in check.models], check.start, check.stop)
        reads = [*inputs, *map(FIT.format, check.models)]
        return Job(folder, check.label, _check, vars(check), reads, CHECK.format(check.label), own)

    def portraits() -> list[Job]:
        names = dict.fromkeys([WAVELET, *settings.model_names])
        jobs = [portrait_job(_waveforms, WAVEFORMS, [x for x in names if scores[Fit(x)].converged])]
        locator = analysis.locator(settings, scores)
        return [*jobs, portrait_job(_sky, SKY, [locator])] if locator else jobs

    scores: dict[Fit, Score] = {}
    while fits := {fit: fit_job(fit) for fit in analysis.next_fits(settings, scores)}:
        yield [*(portraits() if scores else ()), *fits.values()]  # they need only the first fits
        scores |= {fit: Score(**job.load().attrs["score"]) for fit, job in fits.items()}

    checks = {check: check_job(check) for check in analysis.plan_checks(settings, data, scores)}
    yield (last := [*portraits(), *checks.values()])

    tables = {check: job.load() for check, job in checks.items()}
    findings = gather(tables, scores, settings.match_thresholds)
    found = description.describe(folder, settings, data, scores, findings)
    found["settings"] = given.model_dump(mode="json")
    writes = [*[SKY_MAP] * bool(found["sky"]), SERIES, RESULT, REPORT]
    if found != stored.read_result(folder) or not all((folder / name).exists() for name in writes):
        reads = [*inputs, *(FIT.format(fit.label) for fit in scores if not fit.detector)]
        reads += [job.result for job in last]
        arguments = {"found": found, "checks": list(map(vars, checks))}
        yield [Job(folder, "report", _report, arguments, reads, writes=writes)]


def _staged(folder: Path) -> tuple[Settings, Settings, Data]:
    """The settings as given; the same with the copies of their files; and the data."""
    given = validate(Settings, read_json(folder / SETTINGS), folder / SETTINGS)
    options = staging.with_staged_files(folder, given.model_options)
    settings = given.model_copy(update={"model_options": options})
    return given, settings, staging.unpacked(store.load(folder / DATA))


def _for_bilby(fit: Fit) -> bool:
    """Whether it is a signal with a posterior, which is saved as bilby's result too."""
    return not fit.detector and fit.model not in UNSAMPLED


@runnable
@quiet_bilby()
def _fit(folder: Path, model: str, detector: str | None) -> pd.DataFrame:
    """The posterior, with the score in its `attrs`."""
    _, settings, data = _staged(folder)
    guided = analysis.is_guided(fit := Fit(model, detector))
    guide = stored.read_posterior(folder, model) if guided else None
    score, found = analysis.run_fit(settings, data, fit, guide)
    table = found.posterior.copy() if found else pd.DataFrame({"log_likelihood": []})
    table.attrs = {"score": asdict(score), "details": description.details(found) if found else {}}
    if found and _for_bilby(fit):
        with replacing(folder / BILBY.format(model)) as scratch:
            found.to_result(model).save_to_file(str(scratch), outdir=str(folder))
            if (dump := scratch.with_suffix(".pkl")).exists():  # bilby's only sign that it failed
                dump.unlink()
                raise OSError("bilby could not save it")
    return table


@runnable
@quiet_bilby()
def _check(folder: Path, models: list[str], start: int, stop: int) -> pd.DataFrame:
    _, settings, data = _staged(folder)
    posteriors = {name: stored.read_posterior(folder, name) for name in models}
    return analysis.run_check(settings, data, Check(tuple(models), start, stop), posteriors)


@runnable
@quiet_bilby()
def _sky(folder: Path, names: list[str]) -> dict[str, Any]:
    _, settings, data = _staged(folder)
    return portrait.sky(settings, data, names[0], stored.read_posterior(folder, names[0]))


@runnable
@quiet_bilby()
def _waveforms(folder: Path, names: list[str]) -> dict[str, Any]:
    _, settings, data = _staged(folder)
    return portrait.waveforms(settings, data, {x: stored.read_posterior(folder, x) for x in names})


@runnable
@quiet_bilby()
def _report(folder: Path, found: dict[str, Any], checks: list[dict[str, Any]]) -> None:
    from gmmplus.report.followup import write_report  # late, since a plan draws nothing

    _, _, data = _staged(folder)
    own = [Check(tuple(each["models"]), each["start"], each["stop"]) for each in checks]
    series = description.series(folder, data, own)
    if found["sky"]:
        pixels = store.load(folder / SKY)
        series |= {f"sky/{name}": pixels[name] for name in ("uniq", "density")}
        sky_maps.write(folder / SKY_MAP, pixels["uniq"], pixels["density"], found)
    stored.write(folder, series, found)
    write_report(folder)
