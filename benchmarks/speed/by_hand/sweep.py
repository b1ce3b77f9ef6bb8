"""A sweep of LDA and SVM as a script on Ray Tune and scikit-learn: sweep.py TABLE [EMPTY_TRIALS]

TABLE is a CSV of image files, writers and folds. It prints the nested top-1 under each test warp.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.svm import SVC

from benchmarks.speed.by_hand.features import angles, traced, warped

# Only to keep Ray on loopback. It also spares the script Ray's dashboard.
from writerid_bench.execution.cluster import embedded
from writerid_bench.execution.resources import Machine

GRID = {"topics": [5, 10, 20, 40], "C": [1, 3, 10, 30]}
WARPS = [(0, None), (30, 5), (36, 7)]


def describe(file):
    image, rng = cv2.imread(file, cv2.IMREAD_GRAYSCALE), np.random.default_rng(0)
    return [angles(*traced(warped(image, *warp, rng))[:2]) for warp in WARPS]


def fitted(counts, writers, config):
    lda = LatentDirichletAllocation(config["topics"], random_state=0)
    inputs = make_union(lda, Normalizer("l1")), FunctionTransformer(np.sqrt), StandardScaler()
    return make_pipeline(*inputs, SVC(C=config["C"])).fit(counts, writers)


def trial(config, counts, table):
    parts, writers = table[config["fold"]], table["writer"].to_numpy()
    train, validation, test = (np.flatnonzero(parts == p) for p in ("train", "validation", "test"))
    first = fitted(counts[train, 0], writers[train], config)
    scores = {"validation": first.score(counts[validation, 0], writers[validation])}
    both = np.union1d(train, validation)
    second = fitted(counts[both, 0], writers[both], config)
    for number in range(len(WARPS)):
        order = np.argsort(-second.decision_function(counts[test, number]), axis=1)
        right = second.classes_[order[:, :5]] == writers[test, None]
        scores |= {f"top1_{number}": right[:, 0].mean(), f"top5_{number}": right.sum(1).mean()}
    return scores | {"n": len(test)}


def tuned(function, grid, folder, **data):
    with embedded(Machine.here(look_for_gpus=False)) as cluster:
        mlflow = MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="by hand")
        tuner = tune.Tuner(
            tune.with_parameters(function, **data),
            param_space={name: tune.grid_search(values) for name, values in grid.items()},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(
                storage_path=str(cluster.scratch), verbose=0, callbacks=[mlflow]
            ),
        )
        return pd.DataFrame(result.metrics | result.config for result in tuner.fit())


def main(file, empty_trials=None):
    table, folder = pd.read_csv(file, dtype=str), Path(file).parent
    if empty_trials:
        grid = {"number": list(range(int(empty_trials)))}
        print(len(tuned(lambda config: {"top1": 0}, grid, folder)))
        return
    counts = np.array(Parallel(-1)(map(delayed(describe), table["path"])), float)
    grid = GRID | {"fold": list(table.filter(like="fold_"))}
    results = tuned(trial, grid, folder, counts=counts, table=table)
    winners = results.loc[results.groupby("fold")["validation"].idxmax()]
    top1 = [np.average(winners[f"top1_{n}"], weights=winners["n"]) for n in range(len(WARPS))]
    print(json.dumps(top1))


if __name__ == "__main__":
    main(*sys.argv[1:])
