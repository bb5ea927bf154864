"""Runs a command once: starts it, reads its output, stops it and keeps its results."""
