"""Errors in how a kernel is written, as opposed to findings about what it does."""


class ConfigError(ValueError):
    """A configuration that XeTLA does not compile. The message says what to change."""


class TraceError(TypeError):
    """Python that has no meaning in a kernel."""
