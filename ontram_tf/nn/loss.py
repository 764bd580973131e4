"""The ordinal likelihood in Keras."""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops


@keras.saving.register_keras_serializable(package="ontram_tf")
class OrdinalNLL(keras.losses.Loss):
    """-log(F(h_y) - F(h_(y-1))) for logistic F, exact far into the tails.

    Labels are class indices 0..K-1, of shape (batch,) or (batch, 1); h is (batch, K - 1).
    """

    def __init__(self, name: str = "ordinal_nll", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if len(y_pred.shape) != 2 or tuple(y_true.shape[1:]) not in [(), (1,)]:
            raise ValueError(
                "OrdinalNLL needs class indices of shape (batch,), not one-hot rows, and h of "
                f"shape (batch, K - 1). Received: labels {y_true.shape}, h {y_pred.shape}"
            )
        labels = ops.reshape(y_true, (-1, 1))
        is_class = ops.equal(labels, ops.arange(y_pred.shape[1] + 1, dtype=self.dtype))
        valid = ops.any(is_class, axis=1)
        if keras.backend.backend() == "tensorflow":
            from ontram_tf.nn.backend.graph import require

            require(valid, f"OrdinalNLL needs labels that are class indices 0..{y_pred.shape[1]}.")

        upper = ops.sum(ops.where(is_class[:, :-1], y_pred, 0), axis=1)
        lower = ops.sum(ops.where(is_class[:, 1:], y_pred, 0), axis=1)
        lowest, highest = is_class[:, 0], is_class[:, -1]
        outer = ops.logical_or(lowest, highest)
        # F(u) - F(l) = F(u) * F(-l) * (1 - exp(l - u)), and an open end drops its factors.
        width = ops.where(outer, 1, upper - lower)
        nll = (
            ops.where(highest, 0, ops.softplus(-upper))
            + ops.where(lowest, 0, ops.softplus(lower))
            - ops.where(outer, 0, ops.log(-ops.expm1(-width)))
        )
        # XLA drops assertions; there a bad label shows as NaN.
        return ops.where(valid, nll, float("nan"))
