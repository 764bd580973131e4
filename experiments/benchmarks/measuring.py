"""Timing in this process and in new ones. It needs only the standard library."""

import json
import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
GRID, BATCH = (128, 128, 30), 8
Row = tuple[str, float, str]  # what, value, unit


@dataclass(frozen=True)
class Peers:
    data: Path
    torch_python: str
    rscript: str


def seconds(work: Callable[[], object], repeats: int = 5, warm_up: int = 1) -> float:
    """The median time of `work`."""
    return statistics.median(timeit.repeat(work, number=1, repeat=warm_up + repeats)[warm_up:])


def ms_per_volume(step: Callable[[], object]) -> float:
    return 1000 * seconds(step, warm_up=2) / BATCH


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


def ontram(*arguments: object, **environment: str) -> str:
    return output(sys.executable, "-m", "ontram_tf", *arguments, **environment)
