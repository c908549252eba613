"""The demo's inputs: cWB's triggers are bundled in `data`, and their `strain` comes from a seed."""

from pathlib import Path

DATA = Path(__file__).parent / "data"
