"""Each command's help and options, apart from its work, so that --help imports next to nothing."""
