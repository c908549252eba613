"""Run a command in a process of its own, and do something to it part of the way through.

A step is any moment at which the command is about to rename or remove a file, since between steps
what is on disk cannot change for a reader. Step 0 is its start.
"""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

# Each process starts as a fork of one that has done the slow imports.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["gmmplus.followups.candidates", "gmmplus.campaigns.run", "gmmplus.search.training"]
)


@dataclass(frozen=True)
class Kill:
    """SIGKILL, this many seconds of CPU after the step."""

    delay: float = 0

    def __call__(self):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)  # which ends the process as abruptly
        signal.setitimer(signal.ITIMER_PROF, self.delay) if self.delay else signal.raise_signal(9)


@dataclass(frozen=True)
class FillDisk:
    """From the step on, no file can grow past this many bytes."""

    room: int

    def __call__(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (self.room, self.room))


def pause():
    os.write(1, b"paused\n")
    signal.pause()


class Run:
    def __init__(self, words, folder, fault=None, step=0):
        folder.mkdir(exist_ok=True)
        ours, theirs = CONTEXT.Pipe()
        self._printed = os.fdopen(os.dup(ours.fileno()), errors="replace")
        self._steps = CONTEXT.RawValue("i")
        arguments = words, folder, fault, step, theirs, self._steps
        self.process = CONTEXT.Process(target=_main, args=arguments)
        self.process.start()
        theirs.close()

    def read(self, until=None):
        """What it prints up to that line, or up to its end."""
        return "".join(itertools.takewhile(lambda line: line != until, self._printed))

    def wait(self):
        with self._printed:
            self.text = self.read()
        self.process.join()
        self.code, self.steps = self.process.exitcode, self._steps.value
        return self


def _main(words, folder, fault, step, pipe, steps):
    from gmmplus.cli import main

    def count(event, arguments):
        path = Path(arguments[0]).absolute() if event in ("os.rename", "os.remove") else None
        if path and path.is_relative_to(folder) and path.exists():
            steps.value += 1
            if fault and steps.value == step:
                fault()

    for stream in (1, 2):
        os.dup2(pipe.fileno(), stream)
    sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1)
    os.chdir(folder)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # so that the jobs meet the fault too
    sys.argv[1:] = words
    if fault and step == 0:
        fault()
    sys.addaudithook(count)
    main()
