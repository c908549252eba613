"""Remake the demo's background and simulation, by running cWB on its strain.

python -m benchmarks.demo_triggers WORK PLUGIN [background adhoc]

It needs cWB's environment. PLUGIN is the compiled CWB_Plugin_QLveto, without `.C`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from gmmplus.demo import DATA, strain
from gmmplus.injections.folder import write_injections

# The thresholds are those that the bundled training signals were searched with.
SEARCH = {
    **{"cfg_search": "'r'", "optim": "false", "pattern": 10, "healpix": 4, "nSky": 1},
    **{"inRate": strain.RATE, "levelR": 0, "fLow": 16, "fHigh": 1024},
    **{"l_low": 4, "l_high": 8, "l_white": 10, "bpp": 0.001, "Acore": 1.7, "LOUD": 300},
    **{"subnet": 0.5, "subcut": 0, "netRHO": 5, "netCC": 0.5, "delta": 0.5, "cfg_gamma": -1},
    **{"Tgap": 0.2, "Fgap": 128, "segLen": 1200, "segMLS": 300, "segTHR": 100, "segEdge": 10},
    **{"nIFO": 2, "nDQF": 2, "slagSize": 0, "lagStep": 1, "lagOff": 0, "lagMax": 0, "iwindow": 2},
}
FACTORS = {"simulation": 1, "nfactor": 3, "factors[0]": 1, "factors[1]": 4, "factors[2]": 16}
SLIDES = {"lagSize": 299, "segLen": 300, "segMLS": 200}  # four jobs, so that folds are by time
RUNS = {
    "background": (strain.BACKGROUND, {"simulation": 0, "nfactor": 1, **SLIDES}),
    "adhoc": (strain.SIMULATION, FACTORS | {"lagSize": 1}),
}
ROOT = "root -n -l -b -q"
COMMANDS = f"""export NODE_DATA_DIR=$PWD/tmp CWB_MERGE_LABEL=M1
for job in $(seq $0); do CWB_JOBID=$job \\
{ROOT} $CWB_ROOTLOGON_FILE $CWB_PARAMETERS_FILE $CWB_MACROS/'cwb_xnet.C("config/user_parameters.C")'
done
mv data/*.root output
CWB_MERGE_OPTS="--nthreads 1" {ROOT} $CWB_PARMS_FILES $CWB_MACROS/cwb_merge.C"""


def search(work, name, plugin):
    (span, numbers), folder = RUNS[name], work / f"DEMO_{name.upper()}"
    for each in ("config", "input", "output", "tmp", "data", "log", "report/dump", "merge"):
        (folder / each).mkdir(parents=True)
    (folder / "input/span.txt").write_text(f"{span.start} {span.stop}\n")
    texts = {"analysis": "2G", "refIFO": "L1"}
    texts["wdmXTalk"] = "wdmXTalk/OverlapCatalog-ilLev4-hLev8-iNu6-P10.xbin"
    lines = [f"{key} = {value};" for key, value in (SEARCH | numbers).items()]
    lines.append(f'plugin = TMacro("{plugin}.C"); plugin.SetTitle("{plugin}_C.so");')
    if numbers["simulation"]:
        write_injections(strain.schedule(), folder / "list", {})
        texts["injectionList"] = "list/injections.txt"
    for k, detector in enumerate(strain.DETECTORS):
        texts |= {f"ifo[{k}]": detector, f"channelNamesRaw[{k}]": f"{detector}:STRAIN"}
        texts[f"channelNamesMDC[{k}]"] = f"{detector}:MDC"
        lines.append(f'DQF[{k}] = dqfile{{"{detector}", "input/span.txt", CWB_CAT0, 0, 0, 0}};')
        for place, kind in ((k, "strain"), (k + 2, "mdc")):
            texts[f"frFiles[{place}]"] = listing = f"input/{detector}_{kind}.in"
            frames = work.glob(f"{kind}/*{detector}_*-{span.start}-*.gwf")
            (folder / listing).write_text("".join(f"{path}\n" for path in frames))
    lines += [f'strcpy({key}, "{text}");' for key, text in texts.items()]
    (folder / "config/user_parameters.C").write_text("\n".join(["{", *lines, "}\n"]))
    jobs = len(span) // (SEARCH | numbers)["segLen"]
    subprocess.run(
        ["bash", "-c", COMMANDS, str(jobs)], cwd=folder, stdin=subprocess.DEVNULL, check=False
    )
    (DATA / name).mkdir(exist_ok=True)
    for kind in ("wave", "mdc" if numbers["simulation"] else "live"):
        shutil.copy(next(folder.glob(f"merge/{kind}_*.root")), DATA / name)


if __name__ == "__main__":
    work, plugin, *names = sys.argv[1:]
    strain.write_strain(Path(work))
    for name in names or RUNS:
        search(Path(work).absolute(), name, plugin)
