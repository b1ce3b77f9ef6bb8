"""Accuracies, winners and statistics, all derived from stored ranks."""
