"""Probes that are said another way: the kinds, their spelling, and what may not be varied."""
