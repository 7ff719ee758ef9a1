"""End-to-end probes for a deployed assistant."""

__version__ = "0.1.0"
