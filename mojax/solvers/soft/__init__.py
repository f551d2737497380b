"""The log partition function and its Hölder bound, with their derivatives."""
