"""Timing in this process and in new ones. It needs only the standard library."""

import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
GRID, CT_GRID, BATCH = (128, 128, 30), (91, 109, 91), 8
Row = tuple[str, float, str]  # what, value, unit


@dataclass(frozen=True)
class Peers:
    data: Path
    torch_python: str
    rscript: str


def seconds(work: Callable[[], object], repeats: int = 5, warm_up: int = 1) -> float:
    """The shortest time of `work`, since other load on the machine only ever adds to it."""
    return min(timeit.repeat(work, number=1, repeat=warm_up + repeats)[warm_up:])


def once(work: Callable[[], object]) -> float:
    return seconds(work, repeats=1, warm_up=0)


def ms_per_volume(step: Callable[[], object]) -> float:
    return 1000 * seconds(step, repeats=4) / BATCH


def output(*command: object, **environment: str) -> str:
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | environment
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def probe(script: str, *arguments: object, program: str = sys.executable) -> Any:
    """What a script of this folder prints last, as JSON."""
    return json.loads(output(program, HERE / script, *arguments).splitlines()[-1])


def time_and_memory(*arguments: object) -> tuple[float, float]:
    """The seconds and peak gigabytes of one `ontram` command, on Linux."""
    # The peak that getrusage gives a child starts at its parent's. The one in /proc does not.
    script = (
        "import atexit, ontram_tf.cli as cli; "
        "atexit.register(lambda: print(open('/proc/self/status').read())); cli.main()"
    )
    start, status = timeit.default_timer(), output(sys.executable, "-c", script, *arguments)
    kilobytes = int(status.partition("VmHWM:")[2].split()[0])
    return timeit.default_timer() - start, kilobytes * 1024 / 1e9


def ontram(*arguments: object, **environment: str) -> str:
    return output(sys.executable, "-m", "ontram_tf", *arguments, **environment)
