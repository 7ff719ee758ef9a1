"""Print the JSON Schema of a kind of file, for your editor to check it with.

The schema covers keys and types. `probes lint` and `probes doctor` check the
rest.

example:
  probes schema probes > probes.schema.json
"""

import argparse
import json
from typing import Any

from harness.base.errors import Exit

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("probes", "target", "fixture"), help="the kind of file")


def main(args: argparse.Namespace) -> int:
    import msgspec

    from harness.probe.definition import Probe, ProbeFile
    from harness.probe.fixture import Fixture
    from harness.target.definition import TargetFile

    cases = Fixture.__annotations__["cases"]
    kinds: dict[str, Any] = {"probes": ProbeFile | list[Probe], "target": TargetFile, "fixture": Fixture | cases}
    schema = msgspec.json.schema(kinds[args.kind])
    print(json.dumps({"$schema": _DIALECT, **schema}, ensure_ascii=False, indent=2))
    return Exit.OK
