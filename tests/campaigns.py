"""A campaign whose evidences cost little."""

CUSP = {"model": "cusp", "snr": 8, "parameters": {"f_high": 100}}
SMALL = {
    "detectors": ["H1", "L1"],
    "data_source": "gaussian",
    "psd_source": "aLIGO_O4_high",
    "model_names": ["cusp", "kink"],
    "duration": 2,
    "maximum_frequency": 120,
    "error": 0.5,
    "realisations": 2,
    "injections": [CUSP],
}
