"""Scores, compares and shows routing evals. Everything here is a function of journals and files."""
