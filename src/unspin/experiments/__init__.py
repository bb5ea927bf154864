"""Runs a command many times under different threading, to check its results and to find what is fastest."""
