"""A small rule-based Russian assistant to run probes against. Standard library only."""
