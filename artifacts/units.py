"""The units in which a model may want its inputs, or give its answer."""

from .errors import BundleError

# unit -> (our unit of that quantity, factor, shift): theirs = ours * factor + shift
UNITS: dict[str, tuple[str, float, float]] = {
    "": ("", 1.0, 0.0),
    "C": ("C", 1.0, 0.0),
    "F": ("C", 1.8, 32.0),
    "K": ("C", 1.0, 273.15),
    "kW": ("kW", 1.0, 0.0),
    "W": ("kW", 1000.0, 0.0),
    "%": ("%", 1.0, 0.0),
    "fraction": ("%", 0.01, 0.0),
    "min": ("min", 1.0, 0.0),
    "s": ("min", 60.0, 0.0),
    "m": ("m", 1.0, 0.0),
}

_SUFFIXES = {"_c": "C", "_kw": "kW", "_pct": "%", "_minutes": "min", "_m": "m"}


def unit_of(signal: str) -> str:
    """Our unit for a signal, which its name carries."""
    return next((unit for suffix, unit in _SUFFIXES.items() if signal.endswith(suffix)), "")


def conversion(signal: str, unit: str, difference: bool = False) -> tuple[float, float]:
    """The factor and shift from our unit for `signal` to `unit`. A difference, such as a `change_c`, has no shift."""
    fitting = [name for name, (ours, _, _) in UNITS.items() if ours == unit_of(signal)]
    if unit not in fitting:
        choices = " or ".join(filter(None, fitting)) or "none"
        raise BundleError(f"{signal} cannot be in {unit or 'no unit'}; its unit is {choices}")
    _, factor, shift = UNITS[unit]
    return factor, 0.0 if difference or signal.endswith(("change_c", "std_c")) else shift
