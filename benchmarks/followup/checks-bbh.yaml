# Default settings on a heavy binary that the burst models fit as well, so that checks run.
detectors: [H1, L1]
trigger_time: 1300000000
data_source: gaussian
injections:
  - model: bbh
    snr: 10
    parameters:
      {chirp_mass: 170, mass_ratio: 0.85, chi_1: -0.8, chi_2: -0.8, theta_jn: 0.8, phase: 1,
       ra: 4, dec: 0.8, psi: 0}
