from pathlib import Path

from importlinter.cli import lint_imports

ROOT = Path(__file__).parents[1]


def test_imports_point_one_way():
    assert lint_imports(str(ROOT / "pyproject.toml"), no_cache=True) == 0


def test_the_bundled_data_stay_small():
    files = [path for path in (ROOT / "gmmplus/demo_data").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 5e6
