"""Finds the best decoder for a task with short answers, from the probability of those answers."""
