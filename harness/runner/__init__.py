"""Resets, sends and reads back, and hands each record on as it happens."""
