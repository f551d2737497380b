"""Branch and bound, with one node in each lane of the mini-bucket kernel."""
