"""The populations that have names: two for training, and one for measuring a search."""

from followup.waveforms import Model, get_model
from followup.waveforms.populations.bursts import gaussian_pulse, noise_burst, one_cycle
from followup.waveforms.populations.sources import Loudness, Source, with_priors

TRAINING_SNR = "PowerLaw(-2, 8, 100)"  # most lie near the threshold, where the ranking matters
ELLIPTICITIES: dict[str, str | float] = {"linear": 0, "elliptical": "Uniform(-1, 1)", "circular": 1}
PULSES = (0.1, 1.0, 2.5, 4.0)  # ms, though the paper's table says seconds
SINE_GAUSSIANS = {3: (70, 235, 849), 9: (70, 100, 153, 235, 361, 554, 849), 100: (70, 235, 849)}


def _paper_bursts() -> tuple[Model, Model]:
    broad = noise_burst(
        frequency="Uniform(24, 996)", bandwidth="Uniform(10, 300)", tau="LogUniform(1e-4, 0.5)"
    )
    # The paper's 10 to 100 Hz is read as the band's lower edge.
    return broad, noise_burst(frequency="Uniform(15, 105)", bandwidth=10, tau="Uniform(1e-4, 0.01)")


def _training(name: str, model: Model, by_volume: bool = False) -> Source:
    return Source(name, model, Loudness.of("snr", TRAINING_SNR), lowest=0, by_volume=by_volume)


def wnb() -> list[Source]:
    """The paper's two training sets. It gives neither their shares nor their loudness."""
    broad, short = map(_training, ("WNB_broad", "WNB_short"), _paper_bursts(), strict=True)
    return [broad, broad, short, broad, broad, short, broad, broad, short, broad]


def recommended() -> list[Source]:
    """A quarter are the paper's broad set. The rest are polarised: half bursts, half pulses."""
    models = [("WNB_broad", _paper_bursts()[0])] * 2
    for name, ellipticity in ELLIPTICITIES.items():
        burst = noise_burst(
            frequency="LogUniform(32, 996)",
            bandwidth="LogUniform(5, 300)",
            tau="LogUniform(1e-3, 0.3)",
            ellipticity=ellipticity,
        )
        pulse = one_cycle(
            frequency="LogUniform(20, 600)", octaves="LogUniform(0.7, 3)", ellipticity=ellipticity
        )
        models += [(f"WNB_{name}", burst), (f"PULSE_{name}", pulse)]
    return [_training(name, model, by_volume=True) for name, model in models]


def adhoc() -> list[Source]:
    """The paper's Table 2, each signal at one of its nine amplitudes."""
    models = {f"GA{tau}".replace(".", "d"): gaussian_pulse(tau / 1e3) for tau in PULSES}
    models |= {
        f"SG{frequency}Q{q}": with_priors(
            get_model("sine_gaussian"), {"frequency": frequency, "Q": q}
        )
        for q, frequencies in SINE_GAUSSIANS.items()
        for frequency in frequencies
    }
    models |= {
        f"WNB{low}_100_0d100": noise_burst(frequency=low + 50, bandwidth=100, tau=0.1)
        for low in (150, 300, 750)
    }
    grid = Loudness("hrss", lambda share: 5e-23 * 3 ** (int(9 * share) / 2))
    return [Source(name, model, grid, lowest=0) for name, model in models.items()]


NAMED = {population.__name__: population for population in (recommended, wnb, adhoc)}
