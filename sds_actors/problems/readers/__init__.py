"""Readers that turn genome, picture and video files into arrays."""
