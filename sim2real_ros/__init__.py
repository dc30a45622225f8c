"""The release pipeline for learned robot policies."""

__version__ = "0.1.0"
