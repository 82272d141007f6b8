"""Reading logs: replay, lineage and tables."""
