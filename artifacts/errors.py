"""Why a bundle cannot be used."""


class BundleError(Exception):
    """A bundle, or the model meant for one, is unusable. The message gives the cause."""
