"""One plan for each of XeTLA's payloads: its constants, how it moves, and the messages that it sends."""
