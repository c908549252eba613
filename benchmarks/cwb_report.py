"""Run cWB's own report on exported files, and keep its answers for `tests/gmmplus/export`.

python -m benchmarks.cwb_report WORK

It needs cWB's environment.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import uproot

import gmmplus
from gmmplus.export import as_rho
from tests.samples import ADHOC, CHUNKS

STORED = Path(__file__).parents[1] / "tests" / "stored"
MODEL, ANSWERS = STORED / "model-format-2.npz", STORED / "cwb-report.json"
IFAR = 21_600
SEARCH = """strcpy(analysis, "2G"); nIFO = 2; strcpy(ifo[0], "L1"); strcpy(ifo[1], "H1");
strcpy(refIFO, "L1"); fLow = 16; fHigh = 1024; lagSize = 150; lagStep = 1; segLen = 600;"""
OPEN_CUTS = "pp_irho = 1; T_cor = -1; T_out = 12; pp_batch = true;"
OPEN_CUTS += "pp_jet_benckmark = 0; pp_mem_benckmark = 0;"


def report(work, label, search, cuts):
    for name in (
        "config",
        "input",
        "output",
        "tmp",
        "data",
        "log",
        "condor",
        "report/dump",
        "report/postprod",
    ):
        (work / label / name).mkdir(parents=True, exist_ok=True)
    (work / label / "config/user_parameters.C").write_text(f"{{\n{SEARCH}\n{search}\n}}\n")
    (work / label / "config/user_pparameters.C").write_text(
        f'#define RUN_LABEL "gmmplus"\n{{\n{OPEN_CUTS}\n{cuts}\n}}\n'
    )
    # conda-forge's cWB leaves HOME_WAT unset, and cWB would repeat a question for ever.
    command = "yes n | HOME_WAT=$CONDA_PREFIX tcsh $CWB_SCRIPTS/cwb_report.csh M1.GMM create"
    subprocess.run(["bash", "-c", command], cwd=work / label, check=False)
    return next(work.glob(f"{label}/report/postprod/*/data"))


def background(work):
    label = "LH_BKG_K00"
    gmmplus.export_to_cwb(CHUNKS[0], MODEL, work / label / "merge")
    data = report(work, label, "simulation = 0; nfactor = 1;", "T_cut = 0;")
    return {
        "live": (data / "live.txt").read_text().splitlines()[-1],
        "rates": np.loadtxt(data / "rate_threshold.txt").tolist(),
        "far_rho": np.loadtxt(data / "far_rho.txt")[::10].tolist(),
    }


def simulation(work):
    label = "LH_ADHOC_K100"
    gmmplus.export_to_cwb(ADHOC, MODEL, work / label / "merge")
    listed = uproot.open(next(ADHOC.glob("mdc_*")))["mdc"].arrays(
        ["type", "name", "factor"], library="np"
    )
    types, factors = (
        dict(zip(listed["type"], listed["name"], strict=True)),
        np.unique(listed["factor"]),
    )
    (work / label / "input").mkdir(exist_ok=True)
    lines = [f"adhoc {number - 1} {name} 500 400\n" for number, name in sorted(types.items())]
    (work / label / "input/injections.inj").write_text("".join(lines))
    factors = np.resize(factors, 15)  # it wants one for each distinct hrss
    search = 'simulation = 1; nfactor = 15; strcpy(injectionList, "input/injections.txt");'
    search += "".join(f"factors[{k}] = {factor:g};" for k, factor in enumerate(factors))
    level = gmmplus.Model.load(MODEL).periods[0].calibration.threshold(IFAR)
    data = report(work, label, search, f"T_cut = {as_rho(level):.7f};")
    return {name: np.loadtxt(data / f"eff_{name}.txt")[:, 1:3].tolist() for name in types.values()}


if __name__ == "__main__":
    work = Path(sys.argv[1]).absolute()
    ANSWERS.write_text(
        json.dumps({"background": background(work), "found": simulation(work)}) + "\n"
    )
