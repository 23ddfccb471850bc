"""The workers, each with the models and some of the streams: processes on this machine, or Ray actors."""
