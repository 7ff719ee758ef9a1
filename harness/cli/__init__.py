"""The commands: arguments in, an exit code out. Each module has `add_arguments` and `main`."""
