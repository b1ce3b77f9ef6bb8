"""The report: the papers' figures, drawn for one entry. Some of them show handwriting."""
