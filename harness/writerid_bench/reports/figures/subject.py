from writerid_bench.reports.figures.report_data import ReportData as Subject  # noqa: F401
