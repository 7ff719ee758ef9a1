"""The first step of every command. It lives here because the sandbox imports nothing from outside its folder."""

import os
import sys


def open_closed_streams() -> None:
    """After `>&-` the next file or socket would take that descriptor, and get whatever is written to it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # A new descriptor is the lowest free one, so in this order each lands in its own place.
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))
