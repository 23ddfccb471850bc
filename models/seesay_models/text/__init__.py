"""English and typed files, without any model."""
