"""An OpenCL driver for a simulated Intel GPU, on which `xesim exec` runs a program."""
