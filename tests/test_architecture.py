import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_imports_point_one_way():
    # In its own process, since it switches off every logger that exists.
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_bundled_data_stay_small():
    files = [path for path in (ROOT / "gmmplus/demo/data").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 7e6  # so that the package is under 10 MB
