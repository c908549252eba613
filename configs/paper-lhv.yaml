# The LHV search of Smith et al., arXiv:2407.16414. Add `background` and `signal`, or give them as flags.
recipe: paper
features: # Table 1
  - log10(ecor)
  - log10(rho[0])
  - logit(netcc[0])
  - logit(netcc[2])
  - log10(neted[0] + 2000)
  - norm
  - log10(penalty)
  - log10(Qveto[0] + 1)
  - log10(Qveto[1] + 1)
  - logit(Lveto[1] / Lveto[0])
# The paper gives its grid for LH in O3a only.
background_components: {first: 140, last: 168, step: 2}
signal_components: {first: 120, last: 188, step: 2}
validation_share: 0.1
test_share: 0.3
signal_validation_share: 0.2
ifar: 50yr
sensitivity_ifars: 100yr
