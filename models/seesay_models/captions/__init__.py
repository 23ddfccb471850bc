"""The decoder lane: when to look at an event, and what to say of it."""
