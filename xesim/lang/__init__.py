"""What kernels are written with: vectors, pointers, barriers and raw messages, and how they are traced."""
