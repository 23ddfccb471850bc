"""What a detector finds, and how it keeps a caption honest (ProCap)."""
