"""SmolVLM2, with explicit caches."""
