# A small campaign, of half a minute on two cores: can a cusp be told from a kink?
#   gmmplus campaign configs/campaign.yaml
detectors: [H1, L1]
data_source: gaussian
psd_source: aLIGO_O4_high
model_names: [cusp, kink]
priors:
  cusp: {amplitude: "LogUniform(2e-22, 4e-21)"}
  kink: {amplitude: "LogUniform(1e-21, 2e-20)"}
realisations: 20

injections:
  - model: noise
  - model: cusp # every parameter is drawn from the prior above, as a P-P plot needs
  - model: kink # a grid of two SNRs, over the whole sky
    snr: [8, 16]
    parameters: {f_high: 300}
