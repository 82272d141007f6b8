"""Samples, clusters and halting. The monitor reads the swarm and never touches an agent."""
