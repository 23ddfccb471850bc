"""Fits the verifier to a set of models, on labelled clips."""
