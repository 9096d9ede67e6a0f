"""Reads the log of a run: findings, messages, probes and prints."""
