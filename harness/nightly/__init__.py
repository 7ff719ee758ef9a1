"""Unattended runs: the folder of nights, what is news tonight, alerts, and the timer."""
