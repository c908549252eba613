# Real cWB output on simulated noise, with far more glitches than real noise has.
background: background
signal: [wnb, recommended]
injections: adhoc
sensitivity_ifars: [1h, 6h]
