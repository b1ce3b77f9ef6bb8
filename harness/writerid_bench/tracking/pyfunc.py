"""An exported model as an MLflow `python_function`.

Exported folders name this module, so it must keep its name. MLflow's usual way, a `PythonModel`,
would be stored as a pickle. Importing this package has already switched MLflow's telemetry off.
"""

from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import pyfunc
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from writerid_bench import __version__
from writerid_bench.inference.identify import Identification, Model
from writerid_bench.inference.storage import read_model

COLUMNS = ["writer", "score", "candidates", "nearest", "problem", "pages", "stranger", "caveat"]


def describe_to_mlflow(folder: Path) -> None:
    """Write the `MLmodel` file by which MLflow loads and serves the model exported to `folder`."""
    # MLflow's server decodes a binary column into bytes, so no client can have it open a path.
    signature = ModelSignature(Schema([ColSpec("binary", "image")]))
    description = MlflowModel(signature=signature)
    pyfunc.add_to_model(description, __name__, model_config={"method": "", "stranger_rate": None})
    description.save(str(folder / "MLmodel"))
    (folder / "requirements.txt").write_text(f"writerid-bench>={__version__}\n")


@dataclass(frozen=True)
class _Predictor:
    model: Model
    stranger_rate: float | None

    def predict(self, images: pd.DataFrame) -> pd.DataFrame:
        answers = self.model.identify(images["image"].tolist(), stranger_rate=self.stranger_rate)
        by_file = groupby(answers, lambda answer: answer.image.partition("#")[0])
        rows = [_row(list(pages)) for _, pages in by_file]
        # Any other type would turn None into NaN, which the server would write as invalid JSON.
        return pd.DataFrame(rows, images.index, COLUMNS, dtype=object)


def _row(pages: list[Identification]) -> dict[str, Any]:
    """Return one row for a file. The pages of a file of several may be by different writers."""
    if len(pages) > 1:
        several = Identification("", problem="several pages; `pages` has an answer for each")
        return _row([several]) | {"pages": [_row([page]) for page in pages]}
    (answer,) = pages
    cells = asdict(answer) | {"score": answer.candidates[0].score if answer.candidates else None}
    return {column: cells.get(column) for column in COLUMNS}


def _load_pyfunc(folder: str, settings: dict[str, Any]) -> _Predictor:
    """MLflow looks for a function of this name in the module that `MLmodel` names."""
    model = read_model(Path(folder), settings["method"] or None)
    return _Predictor(model, settings.get("stranger_rate"))
