"""From a method's scores to ranks, accuracies and winners."""
