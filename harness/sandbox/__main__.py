"""`python -m harness.sandbox`: serve, and print the addresses as one JSON line once ready."""

import argparse
import json

from harness.sandbox.descriptors import open_closed_streams
from harness.sandbox.options import add_arguments
from harness.sandbox.server import serve


def announce(url: str, socket_path: str) -> None:
    print(json.dumps({"url": url, "socket": socket_path}), flush=True)


def main() -> None:
    open_closed_streams()
    parser = argparse.ArgumentParser(
        prog="python -m harness.sandbox", description="A rule-based Russian assistant to run probes against."
    )
    add_arguments(parser)
    try:
        serve(parser.parse_args(), announce)
    except OSError as error:
        parser.exit(2, f"sandbox: {error}\n")


if __name__ == "__main__":
    main()
