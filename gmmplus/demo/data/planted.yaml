# The three signals that lie in the background's zero lag.
injections:
  - {model: cusp, options: {cutoff: exponential}, parameters: {f_high: 400}, snr: 20}
  - {model: sine_gaussian, parameters: {frequency: 180, Q: 9}, snr: 15}
  - {model: bbh, parameters: {chirp_mass: 70, mass_ratio: 0.8, chi_1: 0, chi_2: 0}, snr: 17}
