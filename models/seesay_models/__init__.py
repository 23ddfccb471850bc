"""Pictures and times in, events and captions out."""
