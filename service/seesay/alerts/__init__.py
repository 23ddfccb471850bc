"""Rules, and the alerts that they raise."""
