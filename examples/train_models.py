"""Trains scikit-learn's gradient boosting, on OpenMP, at several learning rates."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sweep import sweep


def train(learning_rate):
    features = np.random.default_rng(0).normal(size=(5000, 20))
    labels = features[:, 0] * features[:, 1] > features[:, 2]
    model = HistGradientBoostingClassifier(learning_rate=learning_rate, max_iter=25, random_state=0)
    return model.fit(features, labels).predict_proba(features)


if __name__ == "__main__":
    sweep(train)
