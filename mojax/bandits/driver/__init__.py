"""The one driver behind `simulate` and `identify`."""
