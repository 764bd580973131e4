"""The speed of a ResNet 18's training step on the CT grid, beside plain Keras and PyTorch."""

from collections.abc import Iterator

import pandas as pd
from measuring import Peers, Row, probe

_ROUNDS = 2
_TORCH = ("float32 channels_last", "bfloat16 channels_last", "bfloat16 compiled")


def training(peers: Peers) -> Iterator[Row]:
    rounds = []
    for _ in range(_ROUNDS):
        times = probe("probe_resnet.py") | probe("probe_keras.py", "resnet18")
        rounds.append(
            times | probe("probe_pytorch.py", "resnet18", *_TORCH, program=peers.torch_python)
        )
    best = pd.DataFrame(rounds).min()
    yield from ((str(name), value, "ms/volume") for name, value in best.items())
    for peer in ("Keras training", "PyTorch training"):
        yield f"best {peer} over ours", best.filter(like=peer).min() / best["our training"], "x"
