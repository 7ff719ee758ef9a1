"""Probe files and routing fixtures: what is said, and what is expected."""
