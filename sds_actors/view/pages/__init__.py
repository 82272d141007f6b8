"""Reports, and displays for notebooks."""
