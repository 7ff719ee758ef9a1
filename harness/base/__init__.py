"""Text, files, errors and limits: what every other part stands on."""
