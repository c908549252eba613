injections:
  - {model: cusp, snr: "LogUniform(15, 60)"}
  - {model: memory_effect, parameters: {tau: 1e-3}, snr: 30}
  - {model: damped_sine, hrss: 4e-22}
  - {model: sine_gaussian, parameters: {frequency: "Uniform(50, 800)"}, hrss: 3e-22}
  - {model: wavelet, snr: 25}
  - {model: asymmetric_gaussian_chirplet, parameters: {Q: 30, frequency: 200}, snr: 30}
  - {model: ccsn_gaussian_triplet, parameters: {luminosity_distance: 10}}
  - {model: bbh, parameters: {chirp_mass: "Uniform(40, 60)", luminosity_distance: "Uniform(500, 1500)"}}
  - {file: ring_with_memory.txt, parameters: {luminosity_distance: "Uniform(5, 10)"}}
