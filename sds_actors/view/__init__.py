"""Showing runs and studies to people: the terminal, figures and reports."""
