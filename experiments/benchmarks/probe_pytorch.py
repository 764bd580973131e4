"""The thesis network, or ResNet 18 if "resnet18" is given, in PyTorch under each setting given."""

import json
import sys
from itertools import pairwise, starmap

import torch
from measuring import BATCH, CT_GRID, GRID, ms_per_volume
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


def conv(before: int, after: int, size: int, stride: int) -> nn.Module:
    convolution = nn.Conv3d(before, after, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(after))


class Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.shortcut = conv(before, after, 1, stride) if stride > 1 else nn.Identity()
        self.first, self.second = conv(before, after, 3, stride), conv(after, after, 3, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.second(self.first(x).relu_()) + self.shortcut(x)).relu_()


def resnet() -> nn.Module:
    stem = conv(1, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool3d(3, 2, 1)
    blocks = starmap(Residual, pairwise((64, 64, 64, 128, 128, 256, 256, 512, 512)))
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(512, 7))


def measure(setting: str, is_resnet: bool) -> float:
    model, grid = (resnet(), CT_GRID) if is_resnet else (thesis_network(), GRID)
    x, y = torch.randn(BATCH, 1, *grid), torch.arange(BATCH) % 7
    if "channels_last" in setting or "compiled" in setting:
        model, x = (each.to(memory_format=torch.channels_last_3d) for each in (model, x))
    forward = torch.compile(model) if "compiled" in setting else model
    adam = torch.optim.Adam(model.parameters(), fused=True)

    def step() -> None:
        adam.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in setting):
            loss = nn.functional.cross_entropy(forward(x), y)
        loss.backward()
        adam.step()

    return ms_per_volume(step)


if __name__ == "__main__":
    dtype = "bfloat16" if torch.ops.mkldnn._is_mkldnn_bf16_supported() else "float32"
    given, is_resnet = [each for each in sys.argv[1:] if each != "resnet18"], "resnet18" in sys.argv
    settings = dict.fromkeys(setting.replace("bfloat16", dtype) for setting in given)
    print(json.dumps({f"PyTorch training, {each}": measure(each, is_resnet) for each in settings}))
