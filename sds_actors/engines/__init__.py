"""What makes the agents go: the world between them, and the engines that schedule them.

`world.py` and `world_port.py` carry messages, and every engine runs them. The other modules here
choose an engine, make a run on it, and check that the engines agree.
"""
