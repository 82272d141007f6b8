"""Search spaces.

Each kind has two sides. Its space (`spaces.py`, `own_spaces.py`) is the little that an agent may
do: draw a mapping, and test one atom. Every engine runs that. Its `Problem` has the rest, for the
monitor and for reports: exact scores, a scan of every mapping, and where a mapping lies.
`loading.py` makes a problem from its settings.
"""
