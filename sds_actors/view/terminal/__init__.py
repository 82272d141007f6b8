"""Runs and sweeps in the terminal."""
