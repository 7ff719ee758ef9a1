"""The store-counts command."""
