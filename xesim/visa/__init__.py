"""The front end for compiled kernels: builds them with ocloc, reads their vISA, and makes programs of it."""
