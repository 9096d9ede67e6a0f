"""The Program: what a traced kernel is, for the engine and for devices."""
