"""The one-machine HTCondor pool of ../shared, whose user is not the one who runs the tests."""

import compileall
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[4]
USER, PYTHON = "pooluser", Path(sys.executable).resolve()
PATIENCE = 1500  # seconds


@dataclass(frozen=True)
class Pool:
    tool: Path
    top: Path  # a folder that its user can read, with gmmplus installed in `env`

    @property
    def python(self):
        return self.top / "env/bin/python"

    @property
    def demo(self):
        return shutil.copytree(CHECKOUT / "tests/data", self.top / "data", dirs_exist_ok=True)

    def folder(self, name):
        (path := self.top / name).mkdir()
        shutil.chown(path, USER)
        return path

    def run(self, *words, cwd="/"):
        command = [self.tool, "run", *map(str, words)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True)

    def gmmplus(self, folder, *words, code=0):
        """All that the command prints."""
        done = self.run(
            self.python, "-c", "from gmmplus.cli import main; main()", *words, cwd=folder
        )
        assert code in (None, done.returncode), done.stdout + done.stderr
        return done.stdout + done.stderr

    @contextmanager
    def configured(self, lines):
        """With these lines at the end of its configuration."""
        path = Path(self.run("printenv", "CONDOR_CONFIG").stdout.strip())
        before = path.read_text()
        try:
            path.write_text(before + "\n".join([*lines, ""]))
            assert self.run("condor_reconfig").returncode == 0
            yield
        finally:
            path.write_text(before)
            self.run("condor_reconfig")

    def wait(self, folder, until=None, holds=False):
        """The status of the DAG in `out` once it has ended, or once it says `until`."""
        for _ in range(PATIENCE // 3):
            status = self.gmmplus(folder, "status", "out", code=None)
            if (until and until in status) or not any(
                f"DAG is {x}" in status for x in ("idle", "running")
            ):
                return status
            assert holds or "held:" not in status, status
            time.sleep(3)
        raise TimeoutError(status)


@contextmanager
def open_pool(tool):
    """Start the pool, unless it is up, and leave it as it was."""
    with ExitStack() as undo:
        pool = Pool(tool, Path(undo.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))))
        pool.top.chmod(0o755)
        if "slot" not in pool.run("condor_status").stdout:
            undo.callback(subprocess.run, [tool, "stop"])
            start = ["env", "-u", "OMP_NUM_THREADS", tool, "start"]  # or it has only so many slots
            subprocess.run(start, check=True, cwd="/", stdout=subprocess.DEVNULL)
        ours = f'Iwd isnt undefined && regexp("^{pool.top}/", Iwd)'
        undo.callback(pool.run, "condor_rm", "-constraint", ours)
        _install(pool.top / "env")
        yield pool


def _install(place):
    """A copy of this environment, since the checkout may be closed to the user."""
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", place], check=True)
    packages, ours = next(place.glob("lib/*/site-packages")), sysconfig.get_path("purelib")
    copy = os.link if Path(ours).stat().st_dev == place.stat().st_dev else shutil.copy
    editable = shutil.ignore_patterns("*gmmplus*.pth")
    shutil.copytree(ours, packages, ignore=editable, copy_function=copy, dirs_exist_ok=True)
    for name in ("gmmplus", "followup"):
        compileall.compile_dir(shutil.copytree(CHECKOUT / name, packages / name), quiet=1)
