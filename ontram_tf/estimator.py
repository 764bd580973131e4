"""ONTRAM: one model, or an ensemble of them, from a table and images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from ontram_tf import archive, inputs
from ontram_tf.errors import FitError, InputError, listing, warn
from ontram_tf.settings import Training
from ontram_tf.stats.coefficients import effect_rows, linear_table
from ontram_tf.stats.design import Design
from ontram_tf.stats.exact import LinearFit, Problem
from ontram_tf.stats.folds import stratified_folds
from ontram_tf.stats.likelihood import probabilities
from ontram_tf.stats.terms import Terms

if TYPE_CHECKING:
    from ontram_tf.nn.rows import Rows
    from ontram_tf.nn.training import History

_DEFAULT = Training()


class ONTRAM(ClassifierMixin, BaseEstimator):
    """An ordinal transformation model, P(Y <= k) = F(cutpoint_k - x'beta) with logistic F.

    Args:
        model: "POLR", "SI-LSx", "CIb" or "CIb-LSx".
        levels: The outcome's values, lowest first. By default, the sorted numbers in `y`.
        members: How many networks to train. Their probabilities are averaged.
        aliased: What to do with a term that is constant or determined by the others.
        random_state: Decides the starting weights, batches, augmentation and validation rows.

    The other arguments are those of `Training`.

    Attributes:
        classes_: The levels, in the order of `predict_proba`'s columns.
        design_: How the predictors are coded and standardised.
        table_fit_: For POLR and SI-LSx, the estimates, covariance and log-likelihood.
        networks_: For image models, each member's Keras model.
        members_: One row per trained member, with its start and its best epoch.
        history_: One row per member and epoch.
    """

    validation_: np.ndarray

    def __init__(
        self,
        model: str = "POLR",
        *,
        levels: Iterable[Any] | None = None,
        members: int = 1,
        network: str = _DEFAULT.network,
        epochs: int = _DEFAULT.epochs,
        patience: int = _DEFAULT.patience,
        batch_size: int = _DEFAULT.batch_size,
        learning_rate: float = _DEFAULT.learning_rate,
        shift_learning_rate: float = _DEFAULT.shift_learning_rate,
        start_noise: float = _DEFAULT.start_noise,
        augmentation: Any = _DEFAULT.augmentation,
        stages: Sequence[Any] = _DEFAULT.stages,
        aliased: Literal["raise", "drop"] = "raise",
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.levels = levels
        self.members = members
        self.network = network
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.shift_learning_rate = shift_learning_rate
        self.start_noise = start_noise
        self.augmentation = augmentation
        self.stages = stages
        self.aliased = aliased
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        images: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        validation: Any = None,
        warm_start: "ONTRAM | None" = None,
        on_epoch: Callable[[dict[str, float]], None] | None = None,
    ) -> Self:
        """Fit the model.

        Args:
            X: Predictors without gaps, or None for CIb. Text and categories are factors.
            y: The outcome.
            images: An array (n, x, y, z), channels last if several. It is read one row at a time.
            sample_weight: Frequencies.
            groups: Each patient's hospital or other cluster, for a table model's intervals.
            validation: A mask or positions of rows to keep out of the fit. Image models choose
                their best epoch on them, and take a fifth of the rows if none are given.
            warm_start: For CIb-LSx, a CIb fitted on the same rows. By default one is trained.
            on_epoch: Called with each new row of `history_`.
        """
        terms, settings = Terms.parse(self.model), self.training_settings()
        if not isinstance(self.members, int | np.integer) or self.members < 1:
            raise InputError(f"`members` must be 1 or more. Received: members={self.members}")
        n = inputs.check_same_patients(
            X=X, y=y, images=images, sample_weight=sample_weight, groups=groups
        )
        frame = self._predictors(X, images, n)
        levels, labels = inputs.encode_outcome(y, self.levels)
        weights = inputs.check_weights(sample_weight, n)
        rng = np.random.default_rng(self.random_state)
        if validation is not None:
            held_out = inputs.check_validation(validation, n)
        elif warm_start is not None:
            held_out = warm_start.validation_
        elif terms.complex_intercept:
            held_out = stratified_folds(labels, 5, rng) == 0
        else:
            held_out = np.zeros(n, dtype=bool)
        self.validation_ = held_out
        self.classes_ = np.array(levels)

        training_weights = weights * ~self.validation_
        self._check_levels(np.bincount(labels, training_weights, len(levels)))
        self.design_ = self._learn_design(frame, training_weights)
        x = self.design_.standardised(frame)
        problem = Problem(x, labels, training_weights, len(levels))
        self.table_fit_: LinearFit | None = None
        self.networks_: list[Any] = []
        self._separated: list[bool] = []
        self._reports: list[dict[str, Any]] = []
        self._epochs: list[dict[str, float]] = []

        if terms.exact:
            self.table_fit_ = self._checked(problem.maximise())
        elif not terms.complex_intercept:
            self._fit_table_members(problem, settings, rng, on_epoch)
        else:
            if terms.warm_start and warm_start is None:
                seed = int(rng.integers(2**31))
                warm_start = clone(self).set_params(model=terms.warm_start, random_state=seed)
                warm_start.fit(
                    None,
                    y,
                    images=images,
                    sample_weight=weights,
                    validation=self.validation_,
                    on_epoch=on_epoch,
                )
            rows = _rows(x, images, labels, weights / training_weights[training_weights > 0].mean())
            self._fit_image_members(rows, problem, warm_start, settings, rng, on_epoch)
        if groups is not None and self.table_fit_ is not None:
            self.table_fit_ = problem.allow_for(inputs.check_groups(groups), self.table_fit_)
        return self

    def predict_proba(self, X: Any, *, images: Any = None) -> np.ndarray:
        """(n, K) probabilities, in the order of `classes_`."""
        check_is_fitted(self, "design_")
        n = inputs.check_same_patients(X=X, images=images) if X is not None else None
        x = self.design_.standardised(self._predictors(X, images, n))
        if self.table_fit_ is not None:
            return self.table_fit_.predict(x)

        from ontram_tf.nn.members import transform

        expected = tuple(self.networks_[0].input["image"].shape[1:])
        if (shape := inputs.check_images(images, self.model)) != expected:
            raise InputError(f"The model takes volumes of shape {expected}, not {shape}.")
        rows = _rows(x, images, np.zeros(len(x), int), np.ones(len(x)))
        return np.mean([probabilities(transform(model, rows)) for model in self.networks_], axis=0)

    def predict(self, X: Any, *, images: Any = None) -> np.ndarray:
        """The most probable level."""
        most_probable = self.predict_proba(X, images=images).argmax(axis=1)
        return self.classes_[most_probable]

    def summary(self) -> pd.DataFrame:
        """The rows of coefficients.csv, in the table's own units."""
        check_is_fitted(self, "design_")
        if self.table_fit_ is not None:
            how = "maximum likelihood" if Terms.parse(self.model).exact else "trained in Keras"
            groups = self.table_fit_.n_groups
            method = f"{how}; " + (f"jackknife of {groups} groups" if groups else "Wald interval")
            table = linear_table(self.table_fit_, self.design_, self.classes_.tolist(), method)
        else:
            from ontram_tf.nn.architecture import beta_of

            beta = np.mean([beta_of(model) for model in self.networks_], axis=0)
            beta[self._separated] *= np.inf
            table = effect_rows(self.design_.in_table_units(beta), "mean of members; no interval")
        table.insert(0, "model", self.model)
        return table

    @property
    def members_(self) -> pd.DataFrame:
        return pd.DataFrame(self._reports, columns=["member", "start", "best_epoch", "val_loss"])

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(
            self._epochs, columns=["member", "epoch", "loss", "val_loss", "seconds"]
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model as one file, which `load` reads."""
        check_is_fitted(self, "design_")
        levels = self.classes_.tolist()
        params = self.get_params() | self.training_settings().model_dump() | {"levels": levels}
        fitted = {name: getattr(self, name) for name in archive.FITTED}
        archive.write_model(Path(path), params, fitted, self.networks_)

    def training_settings(self) -> Training:
        given = {name: getattr(self, name) for name in Training.model_fields}
        return Training.parse(given, "ONTRAM")

    def _predictors(self, X: Any, images: Any, n: int | None) -> pd.DataFrame:
        terms = Terms.parse(self.model)
        if terms.complex_intercept:
            inputs.check_images(images, self.model)
        if not terms.linear_shift:
            return pd.DataFrame(index=range(n or len(images)))
        return inputs.as_frame(X)

    def _check_levels(self, counts: np.ndarray) -> None:
        if np.count_nonzero(counts) < 2:
            raise InputError("The outcome must take at least two levels in the training rows.")
        if len(unseen := self.classes_[counts == 0]):
            warn(f"No training patient has the outcome level {listing(unseen)}.")

    def _learn_design(self, frame: pd.DataFrame, weights: np.ndarray) -> Design:
        if self.aliased != "drop":
            factors = frame.select_dtypes("category").items()
            frame = frame.assign(**{k: v.cat.remove_unused_categories() for k, v in factors})
        design = Design.learn(frame, weights)
        reasons = design.why_aliased
        if reasons and self.aliased != "drop":
            raise InputError(f"No effect can be estimated where {reasons}. Remove the predictor.")
        if reasons:
            warn(f"Left out of the fit, as in the training rows {reasons}.")
        return design

    def _checked(self, fit: LinearFit) -> LinearFit:
        terms = np.array(self.design_.terms)[self.design_.estimable]
        if len(separated := terms[fit.separated[len(fit.cutpoints) :]]):
            warn(
                f"Separation: {listing(separated)} splits the outcome perfectly, so it has no "
                "finite odds ratio, and its overconfident predictions can inflate the NLL. "
                "Merge rare categories or remove the predictor."
            )
        return fit

    def _fit_table_members(
        self, problem: Problem, settings: Training, rng: np.random.Generator, on_epoch: Any
    ) -> None:
        from ontram_tf.nn.members import fit_table_member

        estimates = []
        for member, own_rng in enumerate(rng.spawn(self.members), start=1):
            with self._training(member, on_epoch) as history:
                estimates.append(fit_table_member(problem, settings, own_rng, history))
            best_epoch = len(history.epochs)
            self._reports.append({"member": member, "start": "random", "best_epoch": best_epoch})
        # The problem is convex, so the members all end at the same place.
        self.table_fit_ = self._checked(problem.assess(np.mean(estimates, axis=0)))

    def _fit_image_members(
        self,
        rows: "Rows",
        problem: Problem,
        parent: "ONTRAM | None",
        settings: Training,
        rng: np.random.Generator,
        on_epoch: Any,
    ) -> None:
        from ontram_tf.nn.members import WarmStart, fit_image_member

        training, validation = (
            rows[part & (rows.weights > 0)] for part in (~self.validation_, self.validation_)
        )
        if not len(validation):
            raise InputError(f"{self.model} needs at least one validation row.")
        starts: list[WarmStart | None] = [None] * self.members
        if parent is not None:
            self._check_parent(parent)
            table_fit = self._checked(problem.maximise())
            self._separated = table_fit.separated[len(table_fit.cutpoints) :].tolist()
            starts = [WarmStart(model, table_fit) for model in parent.networks_]
        for member, own_rng in enumerate(rng.spawn(self.members), start=1):
            with self._training(member, on_epoch) as history:
                model, report = fit_image_member(
                    training,
                    validation,
                    len(self.classes_),
                    starts[member - 1],
                    settings,
                    own_rng,
                    history,
                )
            self.networks_.append(model)
            self._reports.append({"member": member} | report)
            if report["start"] == "table only" and report["best_epoch"] == 0:
                warn("A member ignores the image, so its odds ratios are not adjusted for it.")

    def _check_parent(self, parent: "ONTRAM") -> None:
        if not (
            parent.model == Terms.parse(self.model).warm_start
            and len(parent.networks_) >= self.members
            and np.array_equal(parent.classes_, self.classes_)
            and np.array_equal(parent.validation_, self.validation_)
        ):
            raise InputError(
                "`warm_start` is for CIb-LSx, and must be a CIb with as many members, fitted with "
                "the same levels, rows and validation rows."
            )

    @contextmanager
    def _training(self, member: int, on_epoch: Any) -> Iterator["History"]:
        from ontram_tf.nn.training import History

        history = History(on_epoch)
        try:
            yield history
        except FitError as error:
            raise FitError(f"Member {member}: {error}") if self.members > 1 else error from None
        self._epochs += [{"member": member} | epoch for epoch in history.epochs]


def load(path: str | PathLike[str]) -> Any:
    """Read a saved `ONTRAM`, or a `.keras` model made of our blocks. No stored code is run."""
    if archive.is_keras_model(Path(path)):
        from ontram_tf.nn.saving import load_network

        return load_network(Path(path))
    params, fitted, networks = archive.read_model(Path(path))
    model = ONTRAM(**params)
    model.__dict__.update(fitted, classes_=np.array(params["levels"]), networks_=networks)
    return model


def _rows(x: np.ndarray, images: Any, labels: np.ndarray, weights: np.ndarray) -> "Rows":
    from ontram_tf.nn.rows import Rows

    return Rows(x, labels, weights, images, np.arange(len(x)))
