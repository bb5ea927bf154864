"""Starts a program under a plan."""
