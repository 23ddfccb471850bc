"""The command line."""

from seesay.cli.commands import main

__all__ = ["main"]
