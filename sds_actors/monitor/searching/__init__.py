"""Finding the best match, and not merely a good one.

A swarm settles on the first good match that it meets. So a search scores each cluster in full,
remembers the best, and releases the agents to go on exploring (`verification.py`). It stops at an
exact match, or once enough mappings have been drawn that a better one is unlikely
(`thoroughness.py`). `search_settings.py` chooses the settings for this, and `observers.py` joins it
to a run.
"""
