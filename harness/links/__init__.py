"""The ways a request reaches a stack, from this machine or from inside a container."""
