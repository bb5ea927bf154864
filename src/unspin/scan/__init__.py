"""Finds the threading runtimes of an installed environment by reading its files, on any system."""
