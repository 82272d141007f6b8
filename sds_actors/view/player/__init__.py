"""The player: what it is told of a run, and the script that shows it."""
