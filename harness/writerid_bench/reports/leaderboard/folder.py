from writerid_bench.reports.leaderboard.site import SiteFolder  # noqa: F401
