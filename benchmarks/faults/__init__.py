"""What survives bad input, failures and time."""
