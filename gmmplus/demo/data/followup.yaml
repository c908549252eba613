# The demo's follow-up. Its strain is simulated, and is bundled only round ten candidates.
detectors: [L1, H1]
data_source: strain
psd_source: {L1: strain/L1_psd.txt, H1: strain/H1_psd.txt}
model_names: [cusp, kink, sine_gaussian] # add bbh, for about half a minute a candidate
error: 0.25 # on each ln B: looser than the default, to be quick
top: 3
