"""TensorFlow's flags, for the processes that we own: the command line, scripts and workers."""

import os


def configure_tensorflow() -> None:
    """Call before TensorFlow is imported. Flags that the user has set are kept."""
    defaults = {
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "TF_CPP_MIN_LOG_LEVEL": "3",
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    os.environ["KERAS_BACKEND"] = "tensorflow"


def limit_threads(threads: int | None) -> None:
    """TensorFlow reads this once, before its first computation."""
    if threads:
        os.environ["TF_NUM_INTRAOP_THREADS"] = str(threads)
