"""Running stages and trials. `scheduler.py` decides, and the rest carries that out on Ray.

No other package imports Ray.
"""
