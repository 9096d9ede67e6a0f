"""XeTLA's tile layer: plain Python that expands into messages while a kernel is traced."""
