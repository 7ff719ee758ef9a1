"""From records to verdicts. Nothing here does any I/O."""
