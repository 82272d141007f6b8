"""Search spaces: draw a mapping, test one atom, score a mapping."""
