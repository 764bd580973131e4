"""A random forest of scikit-learn trees, kept as plain arrays so that it needs no pickle."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

_LARGEST_UNSPLIT_CLASS_NODE = 5
_ROWS_WORTH_THREADS = 2000
_TREES_PER_TASK = 10

# Leaves point to themselves. An inner node sends x[feature] <= value left; a leaf predicts value.
_NODE = np.dtype([("left", "i4"), ("right", "i4"), ("feature", "i4"), ("value", "f8")])


@dataclass(frozen=True)
class Forest:
    nodes: np.ndarray
    roots: np.ndarray

    @classmethod
    def grow(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        is_factor: bool,
        n_trees: int,
        candidates: int,
        rng: np.random.Generator,
    ) -> Forest:
        """Bag trees that try `candidates` columns per split. A factor's classes weigh the same.

        On a few hundred rows, scikit-learn's own forests and classifiers spend most of their time
        on set-up. Gini impurity is the squared error of class indicators, so one regressor serves.
        """
        x, target, weights = np.asfortranarray(x, "float32"), y, np.ones(len(y))
        if is_factor:
            classes, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
            target, weights = np.eye(len(classes))[codes], 1 / sizes[codes]

        def some_trees(first: int, seed: int) -> list[Any]:
            state = np.random.RandomState(seed)
            grower = DecisionTreeRegressor(
                max_features=candidates,
                min_samples_split=1 + (_LARGEST_UNSPLIT_CLASS_NODE if is_factor else 1),
                random_state=state,
            )
            draws = state.randint(len(y), size=(min(_TREES_PER_TASK, n_trees - first), len(y)))
            with config_context(assume_finite=True, skip_parameter_validation=True):
                bags = (weights * np.bincount(draw, minlength=len(y)) for draw in draws)
                return [grower.fit(x, target, bag, check_input=False).tree_ for bag in bags]

        firsts = range(0, n_trees, _TREES_PER_TASK)
        with ThreadPoolExecutor(cpu_count() if len(y) > _ROWS_WORTH_THREADS else 1) as pool:
            parts = pool.map(some_trees, firsts, rng.integers(2**31, size=len(firsts)))
        trees = [tree for part in parts for tree in part]
        return cls._of(trees, classes if is_factor else None)

    @classmethod
    def _of(cls, trees: list[Any], classes: np.ndarray | None) -> Forest:
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(tree, field) for tree in trees])

        values = joined("value")[:, :, 0]
        prediction = values[:, 0] if classes is None else classes[values.argmax(axis=1)]
        is_leaf = joined("children_left") < 0
        nodes = np.empty(len(is_leaf), _NODE)
        for side in ("left", "right"):
            children = joined(f"children_{side}") + np.repeat(roots, sizes)
            nodes[side] = np.where(is_leaf, np.arange(len(nodes)), children)
        nodes["feature"] = np.where(is_leaf, 0, joined("feature"))
        nodes["value"] = np.where(is_leaf, prediction, joined("threshold"))
        return cls(nodes, roots)

    def predict(self, x: np.ndarray, by_vote: bool) -> np.ndarray:
        """The trees' mean, or the class code that most of them vote for."""
        x = x.astype("float32")  # As scikit-learn saw it.
        at = np.tile(self.roots, len(x))
        moving = np.arange(len(at))
        while len(moving):
            node = self.nodes[at[moving]]
            goes_left = x[moving // len(self.roots), node["feature"]] <= node["value"]
            at[moving] = np.where(goes_left, node["left"], node["right"])
            moving = moving[node["left"] != node["right"]]
        answers = self.nodes["value"][at].reshape(len(x), len(self.roots))
        if not by_vote:
            return answers.mean(axis=1)
        return np.array([np.bincount(votes).argmax() for votes in answers.astype(int)], float)
