"""Regenerating the site."""

import base64
import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from importlib.resources import files

from writerid_bench.errors import InputError
from writerid_bench.reports import formatting
from writerid_bench.reports.leaderboard import wording
from writerid_bench.reports.leaderboard.columns import cells_of, columns_of
from writerid_bench.reports.leaderboard.documents import as_csv, as_json, as_latex, as_markdown
from writerid_bench.reports.leaderboard.folder import SiteFolder
from writerid_bench.reports.leaderboard.history import (
    History,
    Move,
    advance,
    confirmed_on,
    identity_of,
)
from writerid_bench.reports.leaderboard.plots import COLOURS, plots_of
from writerid_bench.reports.leaderboard.table import Table, tables_of
from writerid_bench.reports.page import render
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.workspace import Workspace

Link = Callable[[str, str], str | None]
"""From the names of a sweep and an entry to the address of its MLflow runs."""


def regenerate(
    workspace: Workspace,
    folder: SiteFolder,
    today: date,
    link: Link,
    attempts: Mapping[str, Attempt] | None = None,
    accepted: Collection[str] = (),
) -> list[Move]:
    """`attempts` are the sweeps' last, and `accepted` names the scores whose drops are accepted."""
    attempts = attempts or {}
    if not (tables := tables_of(workspace)) and not any(a.failed for a in attempts.values()):
        raise InputError("There is no sweep to rank. Run one first.")
    history, moves = advance(folder.history, tables, today, attempts, accepted)
    folder.replace(
        history,
        {
            "index.html": _page(tables, history, moves, attempts, today, link),
            "leaderboard.md": as_markdown(tables),
            "leaderboard.csv": as_csv(tables),
            "leaderboard.json": as_json(tables),
            "leaderboard.tex": as_latex(tables),
        },
    )
    return moves


def _page(
    tables: Sequence[Table],
    history: History,
    moves: Sequence[Move],
    attempts: Mapping[str, Attempt],
    today: date,
    link: Link,
) -> str:
    script = files(__package__).joinpath("sorting.js").read_text("utf-8")
    return render(
        "leaderboard/index.html",
        tables=[(table, columns_of(table), plots_of(table, history)) for table in tables],
        moves={move.identity: move for move in moves},
        first_night=all(
            len(each.nights) == 1 and each.recent[0].day == today for each in history.series
        ),
        failed={name: attempt for name, attempt in sorted(attempts.items()) if attempt.failed},
        confirmed_on=lambda row: confirmed_on(row, attempts),
        last_run=wording.last_run(attempts.values()),
        today=today,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        link=link,
        cells_of=cells_of,
        identity_of=identity_of,
        colours=COLOURS,
        numbers=formatting,
        wording=wording,
    )
