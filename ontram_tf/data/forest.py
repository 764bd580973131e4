"""A fitted random forest as plain arrays, so that it is stored without pickle."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

# Leaves point to themselves. An inner node sends x[feature] <= value left; a leaf predicts value.
_NODE = np.dtype([("left", "i4"), ("right", "i4"), ("feature", "i4"), ("value", "f8")])


@dataclass(frozen=True)
class Forest:
    nodes: np.ndarray
    roots: np.ndarray

    @classmethod
    def of(cls, forest: RandomForestClassifier | RandomForestRegressor) -> "Forest":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(tree, field) for tree in trees])

        values = joined("value")[:, 0]
        is_classifier = isinstance(forest, RandomForestClassifier)
        prediction = forest.classes_[values.argmax(axis=1)] if is_classifier else values[:, 0]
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
