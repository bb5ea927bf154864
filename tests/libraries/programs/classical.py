"""scikit-learn, the boosting libraries and faiss. Two threads, since sums merged in arrival order then commute."""

import faiss
import lightgbm
import numpy as np
import xgboost
from digests import report, table
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import NearestNeighbors

features, labels = table()


def fit_and_report(name, model):
    probabilities = model.fit(features, labels).predict_proba(features)
    assert (probabilities.argmax(axis=1) == labels).mean() > 0.8
    report(name, probabilities)


report("kmeans", KMeans(6, n_init=1, max_iter=10, random_state=0).fit(features).cluster_centers_)
report("neighbours", *NearestNeighbors(algorithm="brute").fit(features).kneighbors(features[:600]))
fit_and_report("histogram boosting", HistGradientBoostingClassifier(max_iter=8, random_state=0))
for method in ("hist", "approx", "exact"):
    fit_and_report(f"xgboost {method}", xgboost.XGBClassifier(n_estimators=8, n_jobs=2, tree_method=method))
for layout in ("force_row_wise", "force_col_wise"):
    options = {"n_estimators": 10, "n_jobs": 3, "deterministic": True, "verbose": -1, layout: True}
    fit_and_report(f"lightgbm {layout}", lightgbm.LGBMClassifier(**options))

vectors = features.astype(np.float32)
for description in ("Flat", "IVF16,Flat", "IVF8,PQ4x4"):
    index = faiss.index_factory(vectors.shape[1], description)
    index.train(vectors)
    index.add(vectors)
    report(f"faiss {description}", *index.search(vectors[:200], 3))

# The graph depends on the order of insertions, which take OpenMP locks, so only its quality can be checked.
graph = faiss.IndexHNSWFlat(vectors.shape[1], 16)
graph.add(vectors)
assert (graph.search(vectors[:500], 1)[1][:, 0] == np.arange(500)).mean() > 0.9

# This sort nests regions.
keys, order = np.random.default_rng(1).permutation(50_000).astype(np.float32), np.empty(50_000, np.uint64)
faiss.fvec_argsort_parallel(len(keys), faiss.swig_ptr(keys), faiss.swig_ptr(order))
assert (order == keys.argsort()).all()
report("faiss argsort", order)
