"""The event log: its schema, its writer and its reader."""
