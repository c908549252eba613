# One candidate: a cusp planted in the tests' simulated strain.
#   gmmplus followup configs/followup.yaml
# For `gmmplus score --followup`, put `top` or `ifar` in the place of trigger_time.
detectors: [L1, H1]
trigger_time: 1238400213.972 # or a UTC date, or one a detector for a slide
data_source: ../tests/data/strain # files, folders, globs or caches; or gwosc; or gaussian
psd_source: # or median, or the name of one of bilby's curves
  L1: ../tests/data/strain/L1_psd.txt
  H1: ../tests/data/strain/H1_psd.txt
model_names: [cusp, kink, sine_gaussian, bbh]

# The rest is optional.
time_window: 0.1 # the arrival time is uniform within this many seconds of the trigger
priors:
  cusp: {f_high: "Uniform(25, 896)", amplitude: "LogUniform(1e-23, 1e-18)"}
