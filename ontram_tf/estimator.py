"""ONTRAM: one model, or an ensemble of them, from a table and images."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from ontram_tf import archive, inputs
from ontram_tf.errors import FitError, InputError, listing, suggestion, warn
from ontram_tf.settings import Formula, Settings, Training
from ontram_tf.settings.networks import weights_digest
from ontram_tf.stats import likelihood
from ontram_tf.stats.coefficients import Estimates, effect_rows
from ontram_tf.stats.design import Design
from ontram_tf.stats.exact import Problem
from ontram_tf.stats.folds import stratified_folds
from ontram_tf.stats.given import as_given, from_coefficients
from ontram_tf.stats.linear_fit import LinearFit
from ontram_tf.stats.links import LINKS
from ontram_tf.stats.outcomes import Outcomes
from ontram_tf.stats.terms import Terms

if TYPE_CHECKING:
    from ontram_tf.nn.ensemble import Ensemble
    from ontram_tf.nn.training import History

_METHODS = {
    "exact": "maximum likelihood",
    "keras": "trained in Keras",
    "penalised": "penalised likelihood",
    "fixed": "as given",
}


class ONTRAM(ClassifierMixin, BaseEstimator):
    """An ordinal transformation model, such as P(Y <= k) = F(cutpoint_k - x'beta).

    Args:
        model: "POLR", or a name made of terms, such as "SI-LSx", "CIb-LSx" or "SI-LSx-CSb".
        levels: The outcome's values, lowest first. By default, the sorted numbers in `y`.
        ranges: Values of `y` that stand for several levels, as in {"0-2": (0, 2)}.
        members: How many networks to train.
        ensemble: Whether to average their "probabilities" or their "transformation", h.
        aliased: What to do with a term that is constant or determined by the others.
        random_state: Decides the starting weights, batches, augmentation and validation rows.

    The other arguments are those of `Formula` and `Training`. None stands for the default.

    Attributes:
        classes_: The levels, in the order of `predict_proba`'s columns.
        design_: How the predictors are coded and standardised.
        table_fit_: For a model without a network, the estimates, covariance and log-likelihood.
        networks_: For the others, each member's Keras model, without any frozen stage.
        mean_image_term_: For an image model, minus the mean h of its training patients' images.
        members_: One row per trained member, with its start and its best epoch.
        history_: One row per member and epoch.
    """

    validation_: np.ndarray

    def __init__(
        self,
        model: str = "POLR",
        *,
        levels: Iterable[Any] | None = None,
        ranges: Mapping[Any, Sequence[Any]] | None = None,
        members: int = 1,
        ensemble: likelihood.Ensemble = "probabilities",
        link: str = "logit",
        splines: Mapping[str, int | Sequence[float]] | None = None,
        interactions: Sequence[Sequence[str]] | None = None,
        nonproportional: Sequence[str] | None = None,
        intervals: str = "wald",
        network: str = "thesis",
        pretrained: str | None = None,
        epochs: int | None = None,
        patience: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        shift_learning_rate: float | None = None,
        decay_every: int | None = None,
        weight_decay: float | None = None,
        start_noise: float | None = None,
        augmentation: Any = None,
        monitor: str | None = None,
        balance_classes: bool | None = None,
        stages: Sequence[Any] | None = None,
        trials: int | None = None,
        coefficients: Mapping[str, float] | None = None,
        aliased: Literal["raise", "drop"] = "raise",
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.levels = levels
        self.ranges = ranges
        self.members = members
        self.ensemble = ensemble
        self.link = link
        self.splines = splines
        self.interactions = interactions
        self.nonproportional = nonproportional
        self.intervals = intervals
        self.network = network
        self.pretrained = pretrained
        self.epochs = epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.shift_learning_rate = shift_learning_rate
        self.decay_every = decay_every
        self.weight_decay = weight_decay
        self.start_noise = start_noise
        self.augmentation = augmentation
        self.monitor = monitor
        self.balance_classes = balance_classes
        self.stages = stages
        self.trials = trials
        self.coefficients = coefficients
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
        warm_start: ONTRAM | None = None,
        on_epoch: Callable[[dict[str, float]], None] | None = None,
    ) -> Self:
        """Fit the model.

        Args:
            X: Predictors without gaps, or None if no term reads them. Text and categories are
                factors.
            y: The outcome.
            images: An array (n, x, y, z), channels last if several. It is read one row at a time.
            sample_weight: Frequencies.
            groups: Each patient's hospital or other cluster, for a table model's intervals.
            validation: A mask or positions of rows to keep out of the fit. Networks choose
                their best epoch on them, and take a fifth of the rows if none are given.
            warm_start: For CIb-LSx, a CIb fitted on the same rows. By default one is trained.
            on_epoch: Called with each new row of `history_`.
        """
        terms, settings = self.terms, self._checked_settings()
        n = inputs.check_same_patients(
            X=X, y=y, images=images, sample_weight=sample_weight, groups=groups
        )
        frame = self._predictors(X, n)
        levels, bounds = inputs.encode_outcome(y, self.levels, self.ranges)
        outcomes = Outcomes(bounds, inputs.check_weights(sample_weight, n), len(levels))
        rng = np.random.default_rng(self.random_state)
        if validation is not None:
            self.validation_ = inputs.check_validation(validation, n)
        elif warm_start is not None:
            self.validation_ = warm_start.validation_
        elif terms.is_network:
            self.validation_ = stratified_folds(outcomes.lowest, 5, rng) == 0
        else:
            self.validation_ = np.zeros(n, dtype=bool)
        self.classes_ = np.array(levels)
        self.image_shape_ = inputs.check_images(images, self.model) if terms.reads_images else ()
        self.pretrained_digest_ = self._pretrained_digest()

        training = outcomes.times(~self.validation_)
        self._check_levels(training.counts)
        self.design_ = self.learn_design(frame, training.weights)
        x = self.design_.standardised(frame)
        linear = x if "LSx" in terms else x[:, :0]
        by_cut = self.design_.of(self.formula.nonproportional)[: linear.shape[1]]
        problem = Problem(linear, training, self.link, by_cut)
        self.table_fit_: LinearFit | None = None
        self.networks_: list[Any] = []
        self.mean_image_term_ = 0.0
        self._separated: list[bool] = []
        self._reports: list[dict[str, Any]] = []
        self._epochs: list[dict[str, float]] = []

        if not terms.is_network:
            fit = self._fit_table(problem, settings, rng, on_epoch)
            if terms.has_intervals and groups is not None:
                fit = problem.allow_for(inputs.check_groups(groups), fit)
            elif terms.has_intervals and self.intervals == "profile" and not settings.stages:
                fit = problem.profiled(fit)
            self.table_fit_ = fit
            return self
        if terms.warm_start and warm_start is None:
            seed = int(rng.integers(2**31))
            warm_start = clone(self).set_params(model=terms.warm_start, random_state=seed)
            options: Any = {"sample_weight": outcomes.weights, "validation": self.validation_}
            warm_start.fit(None, y, images=images, on_epoch=on_epoch, **options)
        outcomes = outcomes.times(1 / problem.outcomes.weights.mean())
        self._fit_networks(x, images, outcomes, problem, warm_start, rng, on_epoch)
        return self

    def predict_proba(self, X: Any, *, images: Any = None) -> np.ndarray:
        """(n, K) probabilities, in the order of `classes_`."""
        members = self.member_probabilities(X, images=images)
        return likelihood.average(members, self.ensemble, LINKS[self.link])

    def member_probabilities(self, X: Any, *, images: Any = None) -> np.ndarray:
        """(members, n, K). A model without a network has one member."""
        x = self.standardised(X, images)
        if self.table_fit_ is not None:
            return self.table_fit_.predict(x)[None]
        return likelihood.probabilities(self.ensemble_.transform(x, images), LINKS[self.link])

    def predict(self, X: Any, *, images: Any = None) -> np.ndarray:
        """The most probable level."""
        most_probable = self.predict_proba(X, images=images).argmax(axis=1)
        return self.classes_[most_probable]

    def summary(self) -> pd.DataFrame:
        """The rows of coefficients.csv, in the table's own units."""
        check_is_fitted(self, "design_")
        if self.table_fit_ is not None:
            method = _METHODS[self.terms.method]
            table = Estimates(
                [self.table_fit_], self.design_, self.classes_.tolist(), method
            ).table()
        else:
            effects = pd.Series(dtype=float)
            if "LSx" in self.terms:
                beta = self.ensemble_.beta
                beta[self._separated] *= np.inf
                effects = self.design_.in_table_units(beta)
            table = effect_rows(effects, self.link, "mean of members; no interval")
        table.insert(0, "model", self.model)
        return table

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model as one file, which `load` reads."""
        check_is_fitted(self, "design_")
        settings = self.training_settings().model_dump() | self.formula.model_dump()
        outcome = {"levels": self.classes_.tolist(), "ranges": list((self.ranges or {}).items())}
        fitted = {name: getattr(self, name) for name in archive.FITTED}
        archive.write_model(
            Path(path), self.get_params() | settings | outcome, fitted, self.networks_
        )

    @property
    def members_(self) -> pd.DataFrame:
        return pd.DataFrame(self._reports, columns=["member", "start", "best_epoch", "val_loss"])

    @property
    def history_(self) -> pd.DataFrame:
        return pd.DataFrame(
            self._epochs, columns=["member", "epoch", "loss", "val_loss", "seconds"]
        )

    @property
    def ensemble_(self) -> Ensemble:
        from ontram_tf.nn.ensemble import Ensemble

        return Ensemble(self.networks_, self.terms, self.link, self.training_settings())

    @property
    def terms(self) -> Terms:
        return Terms.parse(self.model)

    @property
    def formula(self) -> Formula:
        return self._group(Formula)

    def training_settings(self) -> Training:
        return self._group(Training).for_its_network()

    def learn_design(self, frame: pd.DataFrame, weights: np.ndarray) -> Design:
        formula = self.formula if self.terms.reads_table else Formula()
        formula.check(self.model, frame.columns)
        if self.terms.method == "fixed":  # It estimates nothing, so no term can fail to be.
            design = Design.learn(frame, weights, formula.splines, formula.interactions)
            return replace(design, aliased={}, no_reference=())
        if self.aliased != "drop":
            factors = frame.select_dtypes("category").items()
            frame = frame.assign(**{k: v.cat.remove_unused_categories() for k, v in factors})
        design = Design.learn(frame, weights, formula.splines, formula.interactions)
        reasons = design.why_aliased
        if reasons and self.aliased != "drop":
            raise InputError(f"No effect can be estimated where {reasons}. Remove the predictor.")
        if reasons:
            warn(f"Left out of the fit, as in the training rows {reasons}.")
        return design

    def standardised(self, X: Any, images: Any) -> np.ndarray:
        """The terms of other patients, once they and their images are known to fit the model."""
        check_is_fitted(self, "design_")
        if self.terms.reads_images:
            if (shape := inputs.check_images(images, self.model)) != self.image_shape_:
                raise InputError(
                    f"The model takes volumes of shape {self.image_shape_}, not {shape}."
                )
            if self._pretrained_digest() != self.pretrained_digest_:
                raise InputError(
                    "The model was trained on other ImageNet weights. Set `pretrained`."
                )
        n = inputs.check_same_patients(X=X, images=images)
        return self.design_.standardised(self._predictors(X, n))

    def _group[Group: Settings](self, group: type[Group]) -> Group:
        given = {name: getattr(self, name) for name in group.model_fields}
        return group.parse({k: v for k, v in given.items() if v is not None}, "ONTRAM")

    def _checked_settings(self) -> Training:
        if not isinstance(self.members, int | np.integer) or self.members < 1:
            raise InputError(f"`members` must be 1 or more. Received: members={self.members}")
        if self.ensemble not in (known := get_args(likelihood.Ensemble)):
            raise InputError(f"`ensemble` is {self.ensemble!r}. {suggestion(self.ensemble, known)}")
        self._group(Formula)
        return self.training_settings()

    def _pretrained_digest(self) -> str | None:
        return weights_digest(self.network, self.pretrained) if self.terms.reads_images else None

    def _predictors(self, X: Any, n: int) -> pd.DataFrame:
        return inputs.as_frame(X) if self.terms.reads_table else pd.DataFrame(index=range(n))

    def _check_levels(self, counts: np.ndarray) -> None:
        if np.count_nonzero(counts) < 2:
            raise InputError("The outcome must take at least two levels in the training rows.")
        if len(counts) > 2 and self.terms.method == "penalised":
            raise InputError(f"{self.model} needs an outcome of two levels.")
        if len(unseen := self.classes_[counts == 0]):
            warn(f"No training patient has the outcome level {listing(unseen)}.")

    def _checked(self, fit: LinearFit) -> LinearFit:
        terms = np.array(self.design_.terms)[self.design_.estimable][: fit.slots.shape[1]]
        self._separated = fit.separated[fit.slots].any(axis=0).tolist()
        if len(separated := terms[self._separated]):
            warn(
                f"Separation: {listing(separated)} splits the outcome perfectly, so it has no "
                f"finite {LINKS[self.link].effect}, and its overconfident predictions can inflate "
                "the NLL. Merge rare categories or remove the predictor."
            )
        return fit

    def _fit_table(
        self, problem: Problem, settings: Training, rng: np.random.Generator, on_epoch: Any
    ) -> LinearFit:
        if self.terms.method == "exact":
            return self._checked(problem.maximise())
        if self.terms.method == "fixed":
            return from_coefficients(problem, self.design_, self.classes_, settings.coefficients)
        if self.terms.method == "penalised":
            from ontram_tf.stats.penalised import fit_penalised

            return as_given(problem, fit_penalised(problem, settings.trials, rng))

        from ontram_tf.nn.members import fit_table_member

        estimates = []
        for member, own_rng in enumerate(rng.spawn(self.members), start=1):
            with self._training(member, on_epoch) as history:
                estimates.append(fit_table_member(problem, settings, own_rng, history))
            best_epoch = len(history.epochs)
            self._reports.append({"member": member, "start": "random", "best_epoch": best_epoch})
        # The problem is convex, so the members all end at the same place.
        return self._checked(problem.assess(np.mean(estimates, axis=0)))

    def _fit_networks(
        self,
        x: np.ndarray,
        images: Any,
        outcomes: Outcomes,
        linear_part: Problem,
        parent: ONTRAM | None,
        rng: np.random.Generator,
        on_epoch: Any,
    ) -> None:
        from ontram_tf.nn.architecture import Architecture
        from ontram_tf.nn.members import TABLE_ONLY, fit_network_member
        from ontram_tf.nn.rows import Rows
        from ontram_tf.nn.stages import staged

        settings, table_fit = self.training_settings(), self._checked(linear_part.maximise())
        rows = Rows.of(x, staged(images, settings) if self.terms.reads_images else None, outcomes)
        training, validation = (
            rows[part & (rows.weights > 0)] for part in (~self.validation_, self.validation_)
        )
        if not len(validation):
            raise InputError(f"{self.model} needs at least one validation row.")
        shape = () if rows.images is None else tuple(rows.images.shape[1:])
        sizes = len(self.classes_), x.shape[1]
        architecture = Architecture(self.terms, *sizes, self.link, self.network, shape)
        starts = [None] * self.members if parent is None else self._networks_of(parent)
        for member, own_rng in enumerate(rng.spawn(self.members), start=1):
            with self._training(member, on_epoch) as history:
                start = table_fit, starts[member - 1]
                model, report = fit_network_member(
                    architecture, training, validation, *start, settings, own_rng, history
                )
            self.networks_.append(model)
            self._reports.append({"member": member} | report)
            if report["start"] == TABLE_ONLY and report["best_epoch"] == 0:
                warn("A member ignores the image, so its effects are not adjusted for it.")
        if self.terms.reads_images:
            terms = self.ensemble_.image_terms(training).mean(axis=0)
            self.mean_image_term_ = float(np.average(terms, weights=training.weights))

    def _networks_of(self, parent: ONTRAM) -> list[Any]:
        if not (
            (parent.model, parent.network) == (self.terms.warm_start, self.network)
            and len(parent.networks_) >= self.members
            and np.array_equal(parent.classes_, self.classes_)
            and np.array_equal(parent.validation_, self.validation_)
        ):
            raise InputError(
                "`warm_start` is for CIb-LSx, and must be a CIb with as many members, fitted with "
                "the same network, levels, rows and validation rows."
            )
        return parent.networks_

    @contextmanager
    def _training(self, member: int, on_epoch: Any) -> Iterator[History]:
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
    model = ONTRAM(**params).set_params(ranges=dict(params["ranges"]) or None)
    model.__dict__.update(fitted, classes_=np.array(params["levels"]), networks_=networks)
    return model
