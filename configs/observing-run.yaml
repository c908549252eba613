# A whole observing run: a model for each half and network, and one list of candidates.
cut: frequency[0] > 24
known_events: known-events.txt
trials_factor: 1
ifar: 50yr
sensitivity_ifars: [10yr, 100yr]
time_windows: {"CCSN*": 1.5s}
periods:
  O3a-LH:
    background: O3a/LH/background/merge
    signal: O3a/LH/wnb/merge
    injections: O3a/LH/adhoc/merge
  O3b-LH:
    background: O3b/LH/background/merge
    signal: O3b/LH/wnb/merge
    injections: O3b/LH/adhoc/merge
  O3a-LHV:
    background: O3a/LHV/background/merge
    signal: O3a/LHV/wnb/merge
    injections: O3a/LHV/adhoc/merge
