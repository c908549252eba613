# The case study of the Basilic paper: how often does a faint, heavy binary pass for a cusp?
#   gmmplus campaign configs/bbh-vs-cusp.yaml
detectors: [H1, L1]
data_source: gaussian
psd_source: aLIGO_O4_high # the paper says "design"; this is bilby's default for H1 and L1
# The paper gives no time. This one has the sidereal time of GPS 2 s, at which the distances in its
# table give SNRs nearest to 6.
trigger_time: 1399994163
duration: 4
minimum_frequency: 20
maximum_frequency: 1000 # which is sampled at the paper's 2048 Hz
time_window: 1
realisations: 100

model_names: [bbh, cusp]
model_options: # for the injections too
  bbh:
    approximant: IMRPhenomXPHM # the paper has NRSur7dq4, which needs its file on LAL_DATA_PATH
    reference_frequency: 20 # the paper gives none
  cusp:
    cutoff: step # as in the paper's formula for power laws

priors:
  bbh:
    chirp_mass: UniformInComponentsChirpMass(70, 200)
    mass_ratio: UniformInComponentsMassRatio(1/6, 1)
    a_1: Uniform(0, 0.99)
    a_2: Uniform(0, 0.99)
    tilt_1: Sine()
    tilt_2: Sine()
    # The paper's upper bound of 1500 Mpc would exclude every one of its injections.
    luminosity_distance: UniformSourceFrame(500, 15000)
    # Known to the binary's recovery, as in the paper. The injections take them from here.
    theta_jn: pi/4
    phase: pi/2
    phi_12: pi
    phi_jl: pi/2
    psi: 0
    # The paper's (1, 2) lies past the pole. This is the same point, with the same response.
    ra: 1 + pi
    dec: pi - 2
  cusp: # over the whole sky
    amplitude: LogUniform(1e-23, 1e-18)
    f_high: Uniform(25, 512)

# Each distance is solved for SNR 6, as the paper's text says; its table's give 4.7 to 9.9.
# Its tilts are headed "deg", but are in radians.
injections:
  - label: A1
    model: bbh
    snr: 6
    parameters: {chirp_mass: 71.536, mass_ratio: 0.85, time_offset: 0,
                 a_1: 0.6, a_2: 0.6, tilt_1: 15*pi/16, tilt_2: 15*pi/16}
  - label: A2
    model: bbh
    snr: 6
    parameters: {chirp_mass: 71.536, mass_ratio: 0.85, time_offset: 0,
                 a_1: 0.2, a_2: 0.2, tilt_1: pi/16, tilt_2: pi/16}
  - label: B1
    model: bbh
    snr: 6
    parameters: {chirp_mass: 86.712, mass_ratio: 0.85, time_offset: 0,
                 a_1: 0.9, a_2: 0.9, tilt_1: 15*pi/16, tilt_2: 15*pi/16}
  - label: B2
    model: bbh
    snr: 6
    parameters: {chirp_mass: 86.712, mass_ratio: 0.85, time_offset: 0,
                 a_1: 0.2, a_2: 0.2, tilt_1: pi/16, tilt_2: pi/16}
  - label: B3
    model: bbh
    snr: 6
    parameters: {chirp_mass: 74.341, mass_ratio: 0.35, time_offset: 0,
                 a_1: 0.9, a_2: 0.9, tilt_1: 15*pi/16, tilt_2: 15*pi/16}
  - label: B4
    model: bbh
    snr: 6
    parameters: {chirp_mass: 74.341, mass_ratio: 0.35, time_offset: 0,
                 a_1: 0.2, a_2: 0.2, tilt_1: pi/16, tilt_2: pi/16}
  - label: C1
    model: bbh
    snr: 6
    parameters: {chirp_mass: 108.344, mass_ratio: 0.85, time_offset: 0,
                 a_1: 0.6, a_2: 0.6, tilt_1: pi/2, tilt_2: pi/2}
  - label: C2 # the paper repeats C1's chirp mass; this one keeps the total mass at C1's 250
    model: bbh
    snr: 6
    parameters: {chirp_mass: 92.93, mass_ratio: 0.35, time_offset: 0,
                 a_1: 0.6, a_2: 0.6, tilt_1: pi/2, tilt_2: pi/2}
  - label: D1
    model: bbh
    snr: 6
    parameters: {chirp_mass: 173.424, mass_ratio: 0.85, time_offset: 0,
                 a_1: 0.9, a_2: 0.9, tilt_1: pi/2, tilt_2: pi/2}
  - label: D2
    model: bbh
    snr: 6
    parameters: {chirp_mass: 173.424, mass_ratio: 0.85, time_offset: 0,
                 a_1: 0.2, a_2: 0.2, tilt_1: pi/16, tilt_2: pi/16}
