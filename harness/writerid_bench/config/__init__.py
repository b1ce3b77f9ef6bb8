"""The sweep file: its model, loading, search spaces and validation errors."""
