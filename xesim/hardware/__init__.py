"""What the GPU is: types, architectures, register layouts, messages and rules."""
