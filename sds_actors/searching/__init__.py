"""Finding the best match, and not merely a good one."""
