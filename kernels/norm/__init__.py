"""Layer norms: XeTLA's, with the operations that it fuses and its backward pass, and oneDNN's."""
