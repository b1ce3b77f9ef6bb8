"""The command line, with one module for each command's options and body.

`app.py` imports every command to build the help. So that `--help` is instant, these modules import
anything that needs NumPy, pydantic, Ray or MLflow inside the function that uses it.
"""
