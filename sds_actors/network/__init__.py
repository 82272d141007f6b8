"""Who can reach whom, when, and how late."""
