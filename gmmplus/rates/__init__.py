"""From any ranking statistic to false-alarm rates, efficiencies and hrss50."""
