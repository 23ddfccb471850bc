"""From an event's frames to its caption: analyse, claim, verify, select, render."""
