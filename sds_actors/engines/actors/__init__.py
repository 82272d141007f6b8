"""The actors: one trio task for each agent, a scheduler and a monitor. Start at `tasks.py`."""
