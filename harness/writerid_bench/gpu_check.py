"""The checks of `writerid-bench doctor` for a machine with GPUs and neither Ray nor MLflow.

Run it as `python -m writerid_bench.gpu_check`. It needs no data and no weights. It exits 1 if a
check fails, and 2 if there is no usable GPU.
"""

import sys
from functools import partial

from writerid_bench.execution.doctor.findings import report
from writerid_bench.execution.doctor.local import check_here
from writerid_bench.nn.device import gpu_problem


def main() -> int:
    """Check this machine and its GPUs, print a line for each check, and return the exit status."""
    if problem := gpu_problem():
        print(problem, file=sys.stderr)
        return 2
    return 0 if report(check_here(), partial(print, flush=True)) else 1


if __name__ == "__main__":
    sys.exit(main())
