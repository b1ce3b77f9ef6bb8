"""The library versions and the hardware that a result records."""

import os
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

LIBRARIES = (
    *("writerid-bench", "ray", "mlflow", "torch", "timm", "diffusers"),
    *("scikit-learn", "scipy", "numpy", "numba", "opencv-python-headless"),
)


@cache
def library_versions() -> dict[str, str]:
    """Return the versions of Python and of the installed libraries that affect results."""
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


def hardware(threads: int, workers: int = 1) -> str:
    """Describe the machine that this process computes on."""
    parts = [f"{platform.system()} {platform.machine()}", f"{threads} of {os.cpu_count()} CPUs"]
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        parts.append(torch.cuda.get_device_name())
    return ", ".join(parts) + (f", as one of {workers} workers" if workers > 1 else "")
