"""What is done with past events: search, digests, export, corrections and retention."""
