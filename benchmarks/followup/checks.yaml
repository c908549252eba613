# Both checks of two burst models, for timing: time gmmplus followup benchmarks/followup/checks.yaml
detectors: [H1, L1]
trigger_time: 1300000000
data_source: gaussian
psd_source: aLIGO_O4_high
model_names: [cusp, kink]
checks: always
replicates: 200
injections:
  - {model: cusp, snr: 11, parameters: {f_high: 120, ra: 4, dec: 0.8, psi: 0}}
