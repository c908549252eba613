# A default follow-up, for timing: time gmmplus followup benchmarks/followup/gw150914.yaml
detectors: [H1, L1]
trigger_time: 1126259462.42
data_source: ../../../shared/public/strain
psd_source: median
model_names: [cusp, kink, sine_gaussian, bbh]
