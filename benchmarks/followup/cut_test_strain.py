"""Cut the tests' strain from the simulated frames: python -m benchmarks.followup.cut_test_strain"""

from pathlib import Path

import numpy as np
import pandas as pd
from gwpy.timeseries import TimeSeries
from scipy.signal import resample

from followup.data.strain import load_strain

SOURCE = Path("../shared/cwb/strain")
TARGET = Path("tests/data/strain")
RATE, DURATION, GLITCHES = 2048, 8, 4


def main() -> None:
    truth = pd.read_csv(SOURCE / "truth.csv")
    glitches = truth[truth.truth == "glitch"].nlargest(GLITCHES, "rho")
    for detector in ("L1", "H1"):
        curve = np.loadtxt(SOURCE / f"{detector}_psd.txt")
        np.savetxt(TARGET / f"{detector}_psd.txt", curve[: 2 * RATE + 1 : 2], "%g")
        for time in [*truth[truth.truth == "signal"].gps_time, *glitches.gps_time]:
            strain = load_strain([str(SOURCE)], detector, None, time, 40)
            first, last = strain.unbroken()
            whole = strain.values[strain.index(first) : strain.index(last)]
            values = resample(whole, round((last - first) * RATE)).astype(np.float32)
            series = TimeSeries(values, t0=round(time + first), sample_rate=RATE)
            series.name = f"{detector}:SIM-STRAIN"
            start = max(round(time + first), round(time + 1.75) - DURATION)
            path = TARGET / f"{detector[0]}-{detector}_SIM-{start}-{DURATION}.hdf5"
            series.crop(start, start + DURATION).write(path, overwrite=True)


if __name__ == "__main__":
    main()
