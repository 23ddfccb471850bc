"""Who and what is in view, and for how long: the detector, tracks and the background."""
