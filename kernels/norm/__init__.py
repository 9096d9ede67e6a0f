"""XeTLA's layer norm, and the operations that it fuses."""
