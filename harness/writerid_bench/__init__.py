"""A benchmark harness for offline writer identification."""

import os

__version__ = "0.1.0"

# Handwriting is personal data, so no library may call home. Each reads its switch as it is
# imported, and workers inherit them.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    RAY_USAGE_STATS_ENABLED="0",
)
