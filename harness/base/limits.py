"""Limits on input, far above real use. docs/guarantees.md lists them."""

MIB = 1024 * 1024

FILE_BYTES = 32 * MIB
FILE_NESTING = 64
RESPONSE_BYTES = 32 * MIB
RESPONSE_NESTING = 128
JOURNAL_LINE_BYTES = 512 * MIB
STREAM_MESSAGES = 100_000
HEARD_BYTES = 256 * MIB
STORE_ROWS = 1_000_000
STORE_PAGES = 100_000
REGEX_SECONDS = 1.0
WAIT_SECONDS = 86_400
# Reads of stores, or cases of an eval. Each takes a thread and a connection.
AT_ONCE = 256
