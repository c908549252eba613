# The test signals, for `gmmplus inject`. cWB searched them at factors of 1, 4 and 16.
injections:
  - model: sine_gaussian
    label: SG70Q9
    parameters: {frequency: 70, Q: 9}
    hrss: LogUniform(1.5e-23, 6e-23)
  - model: sine_gaussian
    label: SG235Q9
    parameters: {frequency: 235, Q: 9}
    hrss: LogUniform(1.5e-23, 6e-23)
  - model: ccsn_gaussian_triplet
    label: CCSN_bounce
    parameters: {alpha: 100, beta: 0.08, eta: 5e-4, luminosity_distance: "LogUniform(25, 100)"}  # kpc
  - model: bbh
    label: BBH_60_60
    parameters:
      {chirp_mass: 52.2, mass_ratio: 1, chi_1: 0, chi_2: 0, luminosity_distance: "LogUniform(2500, 10000)"}
