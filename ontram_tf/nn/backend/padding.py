"""Padding by half a window on every side, on any backend."""

from keras import KerasTensor as Tensor
from keras import ops


def padded(x: Tensor, window: int, stride: int) -> tuple[Tensor, str]:
    """The map and the padding mode that centre the first window on the first voxel.

    The mode "same" copies nothing, but is lopsided where the stride does not meet the last voxel.
    """
    space, margin = x.shape[1:-1], window // 2
    if not margin or all((size - 1) % stride == 0 for size in space):
        return x, "same"
    return ops.pad(x, [(0, 0), *[(margin, margin)] * len(space), (0, 0)]), "valid"
