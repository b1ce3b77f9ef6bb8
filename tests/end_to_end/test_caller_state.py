"""The Python API, called from a program that has its own environment and logging."""

import json
import subprocess
import sys

from tests.fitting import SMALL

PROGRAM = """
import json, logging, os, sys

logging.basicConfig(level=logging.INFO)
for name in ("ray", "optuna", "mlflow"):
    logging.getLogger(name).setLevel(logging.WARNING + 1)
os.environ["MALLOC_ARENA_MAX"] = "7"
TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "RAY_USAGE_STATS_ENABLED"}

def state():
    loggers = map(logging.getLogger, ("", "ray", "optuna", "mlflow"))
    return (
        {name: value for name, value in os.environ.items() if name not in TELEMETRY},
        [(each.level, each.handlers[:], each.propagate, each.disabled) for each in loggers],
        (logging.getLogRecordFactory(), logging.root.manager.disable, sys.excepthook),
    )

before = state()
from writerid_bench import run_sweep
assert state() == before, "importing"
for fold in (0, 1):
    assert len(run_sweep(json.loads(sys.argv[1]), folds=[fold], quiet=True)) == 2 * (fold + 1)
    assert state() == before, (state(), before)
assert "torch" not in sys.modules
"""


def test_importing_and_running_leave_the_environment_and_logging_as_they_were(tmp_path):
    sweep = {
        "name": "called",
        "dataset": SMALL,
        "methods": [{"method": "style_svm", "C": {"loguniform": [0.1, 10]}}],
        "search": {"algorithm": "optuna", "samples": 2, "batch": 1},
    }
    command = [sys.executable, "-c", PROGRAM, json.dumps(sweep)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not done.stdout
