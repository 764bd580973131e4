"""The thesis network in PyTorch without augmentation, under each setting given."""

import json
import sys

import torch
from measuring import BATCH, GRID, ms_per_volume
from torch import nn


def thesis_network() -> nn.Module:
    model = nn.Sequential()
    for before, after in ((1, 32), (32, 32), (32, 64), (64, 64), (64, 128)):
        pool = nn.MaxPool3d((2, 2, 1) if before == 1 else 2)
        convolution = nn.Conv3d(before, after, 3, padding=1)
        model.extend([convolution, nn.ReLU(inplace=True), nn.BatchNorm3d(after), pool])
    model.append(nn.Flatten())
    for before in (2048, 128):
        model.extend([nn.Linear(before, 128), nn.ReLU(), nn.BatchNorm1d(128), nn.Dropout(0.3)])
    return model.append(nn.Linear(128, 7))


def measure(setting: str) -> float:
    model, x, y = thesis_network(), torch.randn(BATCH, 1, *GRID), torch.arange(BATCH) % 7
    if "channels_last" in setting or "compiled" in setting:
        model, x = (each.to(memory_format=torch.channels_last_3d) for each in (model, x))
    forward = torch.compile(model) if "compiled" in setting else model
    adam = torch.optim.Adam(model.parameters())

    def step() -> None:
        adam.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in setting):
            loss = nn.functional.cross_entropy(forward(x), y)
        loss.backward()
        adam.step()

    return ms_per_volume(step)


if __name__ == "__main__":
    dtype = "bfloat16" if torch.ops.mkldnn._is_mkldnn_bf16_supported() else "float32"
    settings = dict.fromkeys(setting.replace("bfloat16", dtype) for setting in sys.argv[1:])
    print(json.dumps({f"PyTorch training, {setting}": measure(setting) for setting in settings}))
