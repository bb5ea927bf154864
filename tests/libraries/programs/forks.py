"""Each process uses its pools and then forks the next. On libgomp the first child hangs."""

import multiprocessing

import torch
from digests import report, table
from sklearn.ensemble import HistGradientBoostingClassifier

features, labels = table(1000)


def work(children):
    model = HistGradientBoostingClassifier(max_iter=2).fit(features, labels)
    report(f"sum {torch.ones(2_000_000).sum().item()}", model.predict_proba(features))
    if children:
        child = multiprocessing.get_context("fork").Process(target=work, args=(children - 1,))
        child.start()
        child.join()
        assert child.exitcode == 0


torch.set_num_threads(2)
work(children=3)
