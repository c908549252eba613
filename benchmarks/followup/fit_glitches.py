"""Print the table of `followup.glitch.population`, fitted to the even rows of antiglitch's fits.

python -m benchmarks.followup.fit_glitches

The odd rows are held out, for `verdicts pairs`.
"""

import numpy as np
import pandas as pd
from scipy.stats import vonmises
from sklearn.mixture import GaussianMixture

from followup.waveforms.pulses import NOISE_CENTRE, NOISE_WIDTH

FITS = "../shared/public/glitches/fits.csv"
KOI_FISH = 0.3  # the fits hold as many as of tomtes; the detectors make fewer


def main():
    fits = pd.read_csv(FITS)[::2].query("snr > 5")
    fits = fits.sample(
        20_000, replace=True, weights=np.where(fits.kind == "Koi_Fish", KOI_FISH, 1), random_state=0
    )
    variance = 1 / (fits.gamma + NOISE_WIDTH**-2)
    centre = np.log(NOISE_CENTRE) + fits.gamma * np.log(fits.f0 / NOISE_CENTRE) * variance
    points = np.c_[centre, np.log(variance) / 2, np.log(fits.snr)]
    mixture = GaussianMixture(7, covariance_type="diag", reg_covar=0.004, n_init=3, random_state=0)
    kinds = mixture.fit_predict(points)
    for k in np.argsort(-mixture.weights_):
        kappa, twice, _ = vonmises.fit(2 * fits.phase[kinds == k], fscale=1)
        centres, widths = np.exp(mixture.means_[k]), np.sqrt(mixture.covariances_[k])
        row = [mixture.weights_[k], *centres, *widths, twice / 2, kappa]
        print(f"        [{', '.join(f'{x:.3g}' if x > 1 else f'{x:.2f}' for x in row)}],")


if __name__ == "__main__":
    main()
