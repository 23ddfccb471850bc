"""Whether what Seesay says is right."""
