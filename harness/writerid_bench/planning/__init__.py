"""From a sweep to its trials: the plan, the pending work, and adaptive search."""
