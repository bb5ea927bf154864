"""Decides what to change for a program, from the budget and the user's own settings."""
