"""A swarm that a trio task of the user's steps, watches and changes. Start at `live_swarm.py`."""
