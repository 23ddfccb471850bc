"""A larger model, behind an OpenAI-compatible server."""
