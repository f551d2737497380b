"""Runs a function that is written for one trial on many, with the trials in vector lanes."""
