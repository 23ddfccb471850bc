"""Recorded clips, which can be seen whole: two-way boundaries and captions (DVC-DCSL), and a summary (ProCap)."""
