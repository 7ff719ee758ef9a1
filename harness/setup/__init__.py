"""Connecting a new stack: a starter target, a doctor for it, and a way to talk through it."""
