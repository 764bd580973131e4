"""Limits well above real use. Each is checked before the memory for it is taken."""

from ontram_tf.errors import InputError

LIMITS = {
    "bytes": 10**9,  # of a table, unpacked
    "rows": 1_048_576,
    "columns": 16_384,
    "cells": 50_000_000,
    "levels": 200,  # of an outcome or a factor
    "terms": 1000,
    "files": 50_000,  # of one patient
    "voxels": 10**9,  # of one series
    "grid voxels": 256**3,
}


def check_limit(subject: object, **counts: int) -> None:
    """Each keyword names a limit, with _ for a space."""
    for name, count in counts.items():
        if count > (limit := LIMITS[unit := name.replace("_", " ")]):
            raise InputError(f"{subject} has {count:,} {unit}, and the limit is {limit:,}.")
