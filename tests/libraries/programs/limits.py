"""Imports libraries in the order given, then limits each libgomp copy in turn as threadpoolctl's users do.

Prints the team that each copy's limit gives a library bound to it, and the libraries' results.
"""

import ctypes
import importlib
import os
import sys

for name in sys.argv[2:]:
    importlib.import_module(name)

import lightgbm  # noqa: E402
import xgboost  # noqa: E402
from digests import report, table  # noqa: E402
from sklearn.ensemble import HistGradientBoostingClassifier  # noqa: E402
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads  # noqa: E402
from threadpoolctl import ThreadpoolController, threadpool_limits  # noqa: E402

probe = ctypes.CDLL(sys.argv[1])


def team_size():
    return probe.run_team(probe.share_work, ctypes.byref(ctypes.c_int()))


copies = sorted(ThreadpoolController().select(user_api="openmp").lib_controllers, key=lambda copy: copy.filepath)
print("copies:", *(os.path.basename(copy.filepath) for copy in copies))
with threadpool_limits(1):
    print("all limited:", team_size(), _openmp_effective_n_threads())
print("restored:", team_size(), _openmp_effective_n_threads())

features, labels = table(1000)
for count, copy in enumerate(copies, start=3):
    copy.set_num_threads(count)
print("each limited:", team_size(), _openmp_effective_n_threads())
report("sklearn", HistGradientBoostingClassifier(max_iter=2).fit(features, labels).predict_proba(features))
report("xgboost", xgboost.XGBRegressor(n_estimators=2).fit(features, labels).predict(features))
booster = lightgbm.train(
    {"deterministic": True, "force_row_wise": True, "verbose": -1}, lightgbm.Dataset(features, labels), 2
)
report("lightgbm", booster.predict(features))
