# Real cWB output on simulated noise, with fifty times the real rate of glitches.
background: background
signal: wnb
injections: adhoc
sensitivity_ifars: [6h, 1d]
