# The demo's follow-up. `gmmplus demo` writes its simulated strain.
detectors: [L1, H1]
data_source: strain
psd_source: {L1: strain/L1_psd.txt, H1: strain/H1_psd.txt}
model_names: [cusp, kink, sine_gaussian] # add bbh for real data
error: 0.25 # on each ln B: looser than the default, to be quick
replicates: 30
top: 3
