"""The ordinal likelihood in Keras."""

import math
from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops


@keras.saving.register_keras_serializable(package="ontram_tf")
class OrdinalNLL(keras.losses.Loss):
    """-log(F(h_y) - F(h_(y-1))), exact far into the tails.

    Labels are class indices 0..K-1, of shape (batch,) or (batch, 1); h is (batch, K - 1).

    Args:
        link: F is that of "logit", "probit", "cloglog" or "loglog".
        ranges: The labels are (batch, 2): the lowest and the highest class that may be true.
    """

    def __init__(
        self, link: str = "logit", ranges: bool = False, name: str = "ordinal_nll", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        if link not in _LOG_ODDS:
            raise ValueError(f"`link` must be one of {list(_LOG_ODDS)}. Received: link={link}")
        self.link = link
        self.ranges = ranges

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        shapes = [(2,)] if self.ranges else [(), (1,)]
        if len(y_pred.shape) != 2 or tuple(y_true.shape[1:]) not in shapes:
            raise ValueError(
                f"OrdinalNLL needs class indices of shape (batch,{' 2' * self.ranges}), not "
                "one-hot rows, and h of shape (batch, K - 1). "
                f"Received: labels {y_true.shape}, h {y_pred.shape}"
            )
        labels = ops.reshape(y_true, (-1, 2 if self.ranges else 1))
        classes = ops.arange(y_pred.shape[1] + 1, dtype=self.dtype)
        is_lowest, is_highest = (
            ops.equal(labels[:, :1], classes),
            ops.equal(labels[:, -1:], classes),
        )
        valid = ops.any(is_lowest, 1) & ops.any(is_highest, 1) & (labels[:, 0] <= labels[:, -1])
        if keras.backend.backend() == "tensorflow":
            from ontram_tf.nn.backend.graph import require

            require(valid, f"OrdinalNLL needs labels that are class indices 0..{y_pred.shape[1]}.")

        log_odds = _LOG_ODDS[self.link]
        upper = log_odds(ops.sum(ops.where(is_highest[:, :-1], y_pred, 0), axis=1))
        lower = log_odds(ops.sum(ops.where(is_lowest[:, 1:], y_pred, 0), axis=1))
        at_bottom, at_top = is_lowest[:, 0], is_highest[:, -1]
        outer = ops.logical_or(at_bottom, at_top)
        # In log odds, F(u) - F(l) = F(u) * F(-l) * (1 - exp(l - u)). An open end drops its factors.
        width = ops.where(outer, 1, upper - lower)
        nll = (
            ops.where(at_top, 0, ops.softplus(-upper))
            + ops.where(at_bottom, 0, ops.softplus(lower))
            - ops.where(outer, 0, ops.log(-ops.expm1(-width)))
        )
        # XLA drops assertions; there a bad label shows as NaN.
        return ops.where(valid, nll, float("nan"))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"link": self.link, "ranges": self.ranges}


def _probit(h: Tensor) -> Tensor:
    def log_cdf(h: Tensor) -> Tensor:
        # Below -12 the float32 CDF underflows, and its asymptotic series is exact.
        near, far = ops.where(h < -12, 0, h), ops.where(h < -12, h, -12)
        series = ops.log1p(-(far**-2) + 3 * far**-4 - 15 * far**-6 + 105 * far**-8)
        tail = -(far**2) / 2 - ops.log(-far * math.sqrt(2 * math.pi)) + series
        return ops.where(h < -12, tail, ops.log(ops.erfc(-near / math.sqrt(2)) / 2))

    return log_cdf(h) - log_cdf(-h)


def _cloglog(h: Tensor) -> Tensor:
    hazard = ops.exp(ops.clip(h, -40, 80))
    return ops.where(h < -40, h, hazard + ops.log(-ops.expm1(-hazard)))


_LOG_ODDS: dict[str, Callable[[Tensor], Tensor]] = {
    "logit": lambda h: h,
    "probit": _probit,
    "cloglog": _cloglog,
    "loglog": lambda h: -_cloglog(-h),
}
