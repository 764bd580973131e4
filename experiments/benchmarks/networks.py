"""Networks: the speed of a training step, memory, and whether each kind of kernel learns."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from measuring import HERE, Peers, Row, ontram, output, probe

from ontram_tf import workflow
from ontram_tf.csv_files import read_csv, write_csv

_ROUNDS = 2  # Contenders take turns, so that a busy spell of the machine hits them alike.
_TORCH = ("float32 channels_last", "bfloat16 channels_last", "bfloat16 compiled")


def training(peers: Peers, *network: str) -> Iterator[Row]:
    """Of the thesis's network, or of "resnet18"."""
    rounds = []
    for _ in range(_ROUNDS):
        times = probe("probe_ours.py", "speed", *network) | probe("probe_keras.py", *network)
        rounds.append(
            times | probe("probe_pytorch.py", *network, *_TORCH, program=peers.torch_python)
        )
    best = pd.DataFrame(rounds).min()
    yield from ((str(name), value, "ms/volume") for name, value in best.items())
    for peer in ("Keras training", "PyTorch training", *([] if network else ["limit"])):
        yield f"best {peer} over ours", best.filter(like=peer).min() / best["our training"], "x"


def memory(_: Peers) -> Iterator[Row]:
    yield "peak, batch 32 at 128x128x30", probe("probe_ours.py", "peak"), "GB"
    for patients in (500, 5000):
        epoch, peak = probe("probe_ours.py", "epoch", patients)
        yield f"{patients} patients at 32x40x32: an epoch", epoch, "s"
        yield f"{patients} patients at 32x40x32: peak", peak, "GB"
    peaks = probe("probe_ours.py", "fits")
    yield from ((f"peak after fit {number}", peaks[number - 1], "GB") for number in (5, 15, 25))


def learning(peers: Peers) -> Iterator[Row]:
    """CIb on SOOP with the same folds and seeds, at half the resolution to make it affordable."""
    with TemporaryDirectory() as scratch:
        study = Path(scratch, "study.toml")
        output(sys.executable, HERE.parents[1] / "data_prep/soop.py", peers.data / "soop", scratch)
        halved = study.read_text().replace("32,", "16,").replace("40,", "20,")
        study.write_text(f'models = ["CIb"]\nmembers = 1\n{halved}')
        runs = []
        for name, kernels in {"plain": "plain", "float32": "fused", "default": ""}.items():
            ontram("run", study, "--out", out := Path(scratch, name), ONTRAM_KERNELS=kernels)
            runs.append(read_csv(out / "predictions.csv").assign(model=name))
        write_csv(Path(scratch, "all.csv"), pd.concat(runs))
        scored = workflow.evaluate(Path(scratch, "all.csv"), Path(scratch, "all"))
        gaps = read_csv(Path(scratch, "all/comparisons.csv"))
    for row in scored.metrics.query("metric in ['nll', 'auc']").itertuples():
        yield f"{row.model} kernels", row.value, row.metric
    for row in gaps.query("metric == 'nll' and against == 'plain'").itertuples():
        yield (
            f"{row.model} minus plain",
            row.difference,
            f"nll ({row.ci_low:.3f} to {row.ci_high:.3f})",
        )
