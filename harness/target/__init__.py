"""All contact with a stack: calls, stores and links."""
