"""MissForest (Stekhoven and Bühlmann 2012), which keeps its forests for new patients."""

import json
import math
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ontram_tf.data.forest import Forest
from ontram_tf.errors import InputError, listing, warn
from ontram_tf.files import atomic, check_format
from ontram_tf.inputs import as_frame

FORMAT = 1
Step = tuple[int, Forest]  # a column, and the forest that fills it from the others


class MissForest(TransformerMixin, BaseEstimator):
    """Fills gaps by predicting each column from the others, sweep after sweep.

    `transform` replays the fitted forests in order, so a row's values never depend on the other
    rows. Text, booleans and categories are factors. The outcome is never used.

    Args:
        max_iter: The most sweeps.
        n_estimators: Trees per forest.
        cover: The columns that must be imputable later although they have no gaps in training.
            By default, all of them.
    """

    def __init__(
        self,
        max_iter: int = 10,
        n_estimators: int = 100,
        cover: Collection[str] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.n_estimators = n_estimators
        self.cover = cover
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, cat_vars: int | Sequence[int] | None = None) -> Self:
        """`cat_vars` are the positions of columns of numbers that are factors."""
        frame = as_frame(X)
        coded = set(frame.columns[np.atleast_1d([] if cat_vars is None else cat_vars).tolist()])
        self.levels_ = {str(name): _levels(column, name in coded) for name, column in frame.items()}
        x = self._encode(frame)
        gaps = np.isnan(x)
        counts = gaps.sum(axis=0)
        if len(empty := frame.columns[counts == len(x)]):
            warn(f"{listing(empty)} is empty in the training rows, and is filled with a constant.")
        self.starts_ = np.array(list(map(_start, x.T, self._is_factor, strict=True)))
        x = np.where(gaps, self.starts_, x)

        # With nothing to predict from, a lone column keeps its mean or mode.
        order = np.argsort(counts, kind="stable").tolist() if x.shape[1] > 1 else []
        seeds = np.random.default_rng(self.random_state).integers(2**31, size=[x.shape[1]])
        x, self.steps_ = self._sweep(x, gaps, [j for j in order if 0 < counts[j] < len(x)], seeds)
        covered = frame.columns if self.cover is None else self.cover
        complete = [j for j in order if counts[j] == 0 and frame.columns[j] in covered]
        late = [(j, self._grow(x, j, seeds[j])) for j in complete]
        self.steps_ = late + self.steps_
        return self

    def transform(self, X: Any) -> Any:
        """`X` with its gaps filled: a DataFrame for a DataFrame, else an array."""
        check_is_fitted(self, "steps_")
        frame = as_frame(X)
        x = self._encode(frame)
        gaps = np.isnan(x)
        x = np.where(gaps, self.starts_, x)
        for j, forest in self.steps_:
            self._fill(x, gaps, j, forest)
        filled = pd.DataFrame(x, frame.index, list(self.levels_))
        for name, levels in self.levels_.items():
            if levels is not None:
                factor = pd.Categorical.from_codes(filled[name].astype(int), levels)
                stays = isinstance(frame[name].dtype, pd.CategoricalDtype)
                filled[name] = factor if stays else np.asarray(factor)
        return filled if isinstance(X, pd.DataFrame) else filled.to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(list(self.levels_), dtype=object)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the imputer as a NumPy archive without pickle, which `MissForest.load` reads."""
        check_is_fitted(self, "steps_")
        cover = None if self.cover is None else list(self.cover)
        description = {
            "format": FORMAT,
            "params": self.get_params() | {"cover": cover},
            "levels": self.levels_,
            "starts": self.starts_.tolist(),
            "steps": [(j, forest.roots.tolist()) for j, forest in self.steps_],
        }
        with atomic(Path(path)) as partial, partial.open("wb") as file:
            nodes = (forest.nodes for _, forest in self.steps_)
            np.savez(file, *nodes, description=json.dumps(description))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            description = json.loads(str(stored["description"]))
            check_format(Path(path), description["format"], FORMAT)
            imputer = cls(**description["params"])
            imputer.steps_ = [
                (j, Forest(stored[f"arr_{step}"], np.array(roots)))
                for step, (j, roots) in enumerate(description["steps"])
            ]
        imputer.levels_, imputer.starts_ = description["levels"], np.array(description["starts"])
        return imputer

    @property
    def _is_factor(self) -> np.ndarray:
        return np.array([levels is not None for levels in self.levels_.values()], dtype=bool)

    def _sweep(
        self, x: np.ndarray, gaps: np.ndarray, columns: list[int], seeds: np.ndarray
    ) -> tuple[np.ndarray, list[Step]]:
        """Sweep until neither kind of change falls, and return the sweep before."""
        steps: list[Step] = []
        last_change = np.full(2, np.inf)
        # A single column with gaps sees the same predictors in every sweep.
        for _ in range(self.max_iter if len(columns) > 1 else len(columns)):
            new, sweep = x.copy(), []
            for j in columns:
                sweep.append((j, self._grow(new[~gaps[:, j]], j, seeds[j])))
                self._fill(new, gaps, *sweep[-1])
            numbers, factors = (new - x)[:, ~self._is_factor], (new != x)[:, self._is_factor]
            size = np.sum(new[:, ~self._is_factor] ** 2) or 1
            change = np.array([np.sum(numbers**2) / size, factors.sum()])
            if not np.any(change < last_change):
                break
            x, steps, last_change = new, steps + sweep, change
        return x, steps

    def _grow(self, x: np.ndarray, j: int, seed: int) -> Forest:
        others, rng = np.delete(x, j, axis=1), np.random.default_rng(seed)
        candidates = math.isqrt(x.shape[1])
        return Forest.grow(others, x[:, j], self._is_factor[j], self.n_estimators, candidates, rng)

    def _fill(self, x: np.ndarray, gaps: np.ndarray, j: int, forest: Forest) -> None:
        others = np.delete(x[gaps[:, j]], j, axis=1)
        x[gaps[:, j], j] = forest.predict(others, by_vote=self._is_factor[j])

    def _encode(self, frame: pd.DataFrame) -> np.ndarray:
        if absent := [name for name in self.levels_ if name not in frame]:
            raise InputError(f"The table lacks the columns {listing(absent)}.")
        x = np.empty((len(frame), len(self.levels_)))
        for j, (name, levels) in enumerate(self.levels_.items()):
            column = frame[name].astype(object)
            if levels is None:
                x[:, j] = pd.to_numeric(column, errors="coerce")
            else:
                x[:, j] = column.map({level: code for code, level in enumerate(levels)})
            if len(unknown := column[~np.isfinite(x[:, j]) & column.notna()].unique()):
                known = "finite numbers" if levels is None else listing(levels)
                raise InputError(f"Column {name!r} has {listing(unknown)}; expected {known}.")
        return x


def _levels(column: pd.Series, is_coded: bool) -> list[Any] | None:
    column = column.infer_objects()
    if is_numeric_dtype(column) and not is_bool_dtype(column) and not is_coded:
        return None
    return column.astype("category").cat.categories.tolist() or None


def _start(values: np.ndarray, is_factor: bool) -> float:
    seen = values[~np.isnan(values)]
    if not len(seen):
        return 0.0
    return float(np.bincount(seen.astype(int)).argmax() if is_factor else seen.mean())
