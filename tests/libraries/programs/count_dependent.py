"""For each library named, prints results whose bits depend on the thread count, and the count where it can be read.

A result "by arrival" adds its threads' sums in the order that they finish, so it repeats only with one or two.
"""

import sys

import numpy as np
from digests import report, table
from threadpoolctl import threadpool_info

random = np.random.default_rng(1)
tall = random.standard_normal((20_001, 1)) + 1e-4 * random.standard_normal((20_001, 61))
long, square = random.standard_normal(400_001), random.standard_normal((401, 401))
features, _ = table(30_000)
target = features[:, 0] * 1e6 + np.exp(8 * features[:, 1])


def numpy():
    report("numpy dot", long @ long)
    report("numpy svd", np.linalg.svd(tall, compute_uv=False))
    report("numpy solve", np.linalg.solve(square, square.T))


def scipy():
    from scipy import linalg

    report("scipy qr", linalg.qr(tall, mode="r")[0][:61])
    report("scipy eigh", linalg.eigvalsh(square + square.T))


def pytorch():
    import torch

    torch.manual_seed(0)
    matrix, vector = torch.from_numpy(tall).float(), torch.from_numpy(long).float()
    report("pytorch sum", vector.sum(), vector.cumsum(0).sum(), vector.exp().mean())
    report("pytorch mkl", vector @ vector, matrix.T @ matrix, torch.linalg.svdvals(matrix))
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.Linear(8 * 14 * 14, 4))
    network(torch.randn(32, 3, 16, 16)).square().sum().backward()
    report("pytorch gradients", *(parameter.grad for parameter in network.parameters()))
    print("pytorch threads:", torch.get_num_threads())


def sklearn():
    from sklearn.cluster import KMeans
    from sklearn.linear_model import OrthogonalMatchingPursuit
    from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

    report("sklearn pursuit", OrthogonalMatchingPursuit(n_nonzero_coefs=9).fit(tall, tall[:, :20].sum(1)).coef_)
    report("sklearn centres, by arrival", KMeans(4, max_iter=3, random_state=0).fit(features).cluster_centers_)
    print("sklearn threads:", _openmp_effective_n_threads())


def xgboost():
    import xgboost

    data = xgboost.DMatrix(features, target, weight=np.exp(6 * features[:, 2]))
    for method in ("hist", "approx"):
        history = {}
        booster = xgboost.train(
            {"tree_method": method}, data, 3, evals=[(data, "all")], evals_result=history, verbose_eval=False
        )
        report(f"xgboost {method}", booster.predict(data), history["all"]["rmse"])


def lightgbm():
    import lightgbm

    # Without one of the force_ options it times both layouts and takes the faster.
    parameters = {"force_row_wise": True, "verbose": -1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(features, target), 3)
    report("lightgbm train, by arrival", booster.predict(features))
    for jobs in (None, -1):
        model = lightgbm.LGBMRegressor(n_estimators=3, n_jobs=jobs, deterministic=True, **parameters)
        report(f"lightgbm n_jobs={jobs}", model.fit(features, target).predict(features))
        print(f"lightgbm n_jobs={jobs} threads:", model.booster_.params["num_threads"])


def numba():
    import numba

    @numba.njit(parallel=True)
    def total(values):
        result = 0.0
        for index in numba.prange(len(values)):
            result += values[index]
        return result

    report("numba sum", total(long))
    numba.config.reload_config()
    print("numba threads:", numba.get_num_threads())


for name in sys.argv[1:]:
    globals()[name]()
for number, pool in enumerate(sorted(threadpool_info(), key=lambda pool: pool["filepath"])):
    print(f"{pool['internal_api']} {number} threads:", pool["num_threads"])
