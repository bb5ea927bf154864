"""scikit-learn's grid search, with a joblib worker for every CPU."""

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV

from benchmarks.programs.answering import answer
from benchmarks.workloads import Job, measure, table

features, labels = table()
model = HistGradientBoostingClassifier(max_iter=20, random_state=1)
search = GridSearchCV(model, {"learning_rate": [0.05, 0.1, 0.2, 0.4]}, cv=2, n_jobs=-1, refit=False)
job = Job(lambda _: search.fit(features, labels).cv_results_["mean_test_score"], 1)
answer(lambda limit, repeats: measure(job, limit, repeats))
