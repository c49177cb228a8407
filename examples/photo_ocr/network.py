"""A trained network as plain arrays. Importing scikit-learn would take longer than reading a photo does."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Network:
    """The last row of each layer is its bias."""

    layers: list[np.ndarray]

    def outputs(self, features: np.ndarray) -> np.ndarray:
        for layer in self.layers[:-1]:
            features = np.maximum(features @ layer[:-1] + layer[-1], 0)
        return features @ self.layers[-1][:-1] + self.layers[-1][-1]

    def chances(self, features: np.ndarray) -> np.ndarray:
        outputs = self.outputs(features)
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
