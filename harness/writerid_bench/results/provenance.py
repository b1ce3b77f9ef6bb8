"""What computed a result: code, libraries and hardware."""

import os
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from writerid_bench.keys import key_of
from writerid_bench.results.stored import Frozen
from writerid_bench.source import is_ours, own_source, source_key

LIBRARIES = (
    *("writerid-bench", "ray", "mlflow", "torch", "timm", "diffusers"),
    *("scikit-learn", "scipy", "numpy", "numba", "opencv-python-headless"),
)


class Code(Frozen):
    modules: list[str]
    """Those of this package."""
    own: str | None = None
    """The key of a user's own source."""
    key: str

    @classmethod
    def of(cls, module: str, runner: str, method: str | None = None) -> "Code":
        """The code of a method's or stage's module, and of the module that runs it.

        For a stage, `method` is its method's module: two users may each have a `helpers`.
        """
        if is_ours(module):
            own = None
        elif method and module != method and module in own_source(method).files:
            own = own_source(method).used_by(module)
        else:
            own = own_source(module)
        modules = [*(own.imported if own else [module]), runner]
        own_key = own.key if own else None
        return cls(modules=modules, own=own_key, key=_key(modules, own_key))

    @property
    def is_current(self) -> bool:
        """As far as this package goes."""
        return self.key == _key(self.modules, self.own)


def _key(modules: list[str], own: str | None) -> str:
    return key_of(source_key(*modules), own) if own else source_key(*modules)


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


def hardware(threads: int, workers: int = 1) -> str:
    """The machine that this process computes on."""
    parts = [f"{platform.system()} {platform.machine()}", f"{threads} of {os.cpu_count()} CPUs"]
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        parts.append(torch.cuda.get_device_name())
    return ", ".join(parts) + (f", as one of {workers} workers" if workers > 1 else "")
