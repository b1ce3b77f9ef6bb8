"""The workspace folder: results, sweep records, their writer, locks and cache pruning."""
