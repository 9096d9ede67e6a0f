"""Why a compiled kernel cannot be run."""


class CompileError(ValueError):
    """Intel's compiler refused the source or the SPIR-V. The message is the compiler's own."""


class NotModelledError(NotImplementedError):
    """A compiled kernel has an instruction or an argument that xesim does not model. The message names it."""


class ListingError(ValueError):
    """Text that is not well-formed vISA."""
