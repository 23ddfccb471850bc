"""The Seesay service and command line."""
