"""Flash attention, and the random bytes of its dropout."""
