"""One measurement of our trainer, in a process of its own."""

import json
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from measuring import BATCH, CT_GRID, GRID, ms_per_volume

from ontram_tf import ONTRAM
from ontram_tf.data.store import Volumes
from ontram_tf.nn.architecture import Architecture
from ontram_tf.nn.engine import engine_for
from ontram_tf.nn.rows import Rows
from ontram_tf.settings import AUGMENTATIONS
from ontram_tf.stats.outcomes import Outcomes
from ontram_tf.stats.terms import Terms

SMALL_GRID = (32, 40, 32)
rng = np.random.default_rng(0)


def speed(network: str = "thesis") -> dict[str, float]:
    """Only the thesis's network is timed with its augmentation."""
    grid, ranges = (GRID, AUGMENTATIONS["thesis"]) if network == "thesis" else (CT_GRID, None)
    volumes = rng.standard_normal((BATCH, *grid, 1), "float32")
    outcomes = Outcomes.exactly(np.arange(BATCH) % 7, np.ones(BATCH), 7)
    rows = Rows.of(np.empty((BATCH, 0)), volumes, outcomes)
    engine = engine_for(Architecture(Terms.parse("CIb"), 7, 0, "logit", network, (*grid, 1)))
    return {
        "our training": ms_per_volume(lambda: engine.step(rows, ranges, rng)),
        "our prediction": ms_per_volume(lambda: engine.transform(rows)),
    }


def peak() -> float:
    _fit(40, GRID, epochs=3)  # 32 patients train, and 8 validate.
    return _peak_gigabytes()


def epoch(patients: str) -> tuple[float, float]:
    model = _fit(int(patients), SMALL_GRID, epochs=2)
    return model.history_["seconds"].iloc[-1], _peak_gigabytes()


def fits() -> list[float]:
    peaks = []
    for _ in range(25):
        _fit(40, SMALL_GRID, epochs=1)
        peaks.append(_peak_gigabytes())
    return peaks


def _fit(n: int, grid: tuple[int, ...], epochs: int) -> Any:
    with TemporaryDirectory() as store:
        files = tuple(Path(store, f"{number}.npy") for number in range(n))
        for file in files:
            np.save(file, rng.standard_normal(grid, "float32"))
        model = ONTRAM("CIb", epochs=epochs, augmentation="thesis")
        return model.fit(None, np.arange(n) % 7, images=Volumes(files, (), grid))


def _peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    probes: dict[str, Callable[..., Any]] = {
        "speed": speed,
        "peak": peak,
        "epoch": epoch,
        "fits": fits,
    }
    print(json.dumps(probes[sys.argv[1]](*sys.argv[2:])))
