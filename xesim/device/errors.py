"""The error of a device that is absent, too small for a launch, or failed to run it."""


class DeviceError(RuntimeError):
    """A device is absent, or cannot run a launch. The message says what is missing."""
