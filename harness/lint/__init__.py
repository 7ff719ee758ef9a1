"""Finds faults in probe files, fixtures and training files. It reads files and nothing else."""
