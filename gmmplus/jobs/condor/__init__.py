"""Jobs on an HTCondor pool: `dag` writes them, `queue` submits them and `node` runs them."""
