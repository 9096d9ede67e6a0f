"""The native lowering: block messages and DPAS as the builtins that Khronos specifies for Intel's GPUs."""
