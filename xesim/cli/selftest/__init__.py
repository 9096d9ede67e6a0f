"""`xesim selftest`: legal messages of every kind on a device, against the simulator."""

from xesim.cli.selftest.command import register

__all__ = ["register"]
