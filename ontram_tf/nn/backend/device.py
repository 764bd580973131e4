"""Chooses the kernels and the precision that suit this machine. No model stores the choice."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled as onednn_enabled

from ontram_tf.errors import InputError, suggestion


@dataclass(frozen=True)
class Kernels:
    """How convolution blocks are computed: by our CPU kernels or the standard ones."""

    fused: bool
    training_dtype: str


KERNELS = {
    "plain": Kernels(fused=False, training_dtype="float32"),
    "plain-bfloat16": Kernels(fused=False, training_dtype="bfloat16"),
    "fused": Kernels(fused=True, training_dtype="float32"),
    "fused-bfloat16": Kernels(fused=True, training_dtype="bfloat16"),
}


def kernels() -> Kernels:
    """The kernels that `ONTRAM_KERNELS` names, or else the fastest on this machine."""
    name = os.environ.get("ONTRAM_KERNELS") or _fastest()
    if name not in KERNELS:
        raise InputError(f"ONTRAM_KERNELS is {name!r}. {suggestion(name, KERNELS)}")
    return KERNELS[name]


def cpu_has_bfloat16() -> bool:
    """Whether bfloat16 convolutions run in hardware. Emulated, they are slower than float32."""
    flags, limit = Path("/proc/cpuinfo"), os.environ.get("ONEDNN_MAX_CPU_ISA", "")
    allowed = onednn_enabled() and not limit.upper().startswith(("SSE", "AVX2"))
    return allowed and flags.exists() and "avx512_bf16" in flags.read_text()


@cache
def _fastest() -> str:
    if gpus := tf.config.list_physical_devices("GPU"):
        capability = tf.config.experimental.get_device_details(gpus[0]).get("compute_capability")
        return "plain-bfloat16" if capability and capability >= (8, 0) else "plain"
    return "fused-bfloat16" if cpu_has_bfloat16() else "fused"
