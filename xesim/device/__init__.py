"""Lowers a `Program` and runs it on a device. Importing this needs none of the device's packages."""
