"""The code behind `composimplex eval`. Only the command and its files are a stable interface."""
