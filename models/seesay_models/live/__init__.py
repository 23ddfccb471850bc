"""Streams in real time: their per-frame lanes, their backlogs, and the loop that steps the pipeline."""
