"""`ui`."""

import sys
import webbrowser
from pathlib import Path
from threading import Thread

from writerid_bench.tracking.ui import serve
from writerid_bench.workspace.workspace import Workspace


def show_ui(root: Path, port: int, browser: bool) -> int:
    workspace = Workspace(root)
    workspace.require()
    workspace.require_writable()

    def announce(address: str) -> None:
        print(address, flush=True)
        print("MLflow is serving. Ctrl-C stops it.", file=sys.stderr)
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    return serve(workspace, port, announce)
