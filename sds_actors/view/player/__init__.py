"""The player: what it is told of a run, and the script that shows it.

`story.py` packs a log into one string in the page, with the agents' places from `positions.py`,
the links' changes from `links.py` and the interventions from `marks.py`. The scripts only look
things up in that story. They hold no rule of the network or of the agents, so what they draw cannot
differ from what was run.
"""
