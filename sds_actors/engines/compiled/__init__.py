"""The same rules in a numba event loop. Importing its modules imports numba."""
