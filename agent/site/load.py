"""Read a site file."""

from pathlib import Path
from typing import Any

from ...adapters.errors import InputError
from ...adapters.toml_tables import TableError, convert, dotted, printable, read_toml, refuse_extremes, suggestion
from .consistency import check_consistency
from .outside_values import OutsideValues
from .register_maps import with_profiles
from .structure import Site

_LISTS = ("crac", "rack", "pdu")
# An entry that names its protocol takes no defaults that belong to the other.
_FOREIGN_KEYS = {"snmp": ("modbus", "points", "point_list"), "modbus": ("snmp",)}


def load_site(path: Path) -> Site:
    """Raises InputError, naming the file, the place and the cause."""
    document = read_toml(path)
    outside = OutsideValues(path.absolute().parent)
    defaults: Any = {}
    try:
        refuse_extremes(document)
        defaults = document.pop("defaults", {})
        _check_shape(document, defaults)
        written = {kind: document.get(kind, []) for kind in _LISTS}
        merged = {kind: [_with_defaults(entry, defaults.get(kind, {})) for entry in written[kind]] for kind in _LISTS}
        site = convert(document | merged, Site, outside)
        check_consistency(site)
        site = with_profiles(site)
    except TableError as error:
        raise InputError(f"{path}: {_describe(error, document, defaults)}") from None
    return site


def _check_shape(document: dict[str, Any], defaults: Any) -> None:
    for kind in _LISTS:
        entries = document.get(kind, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise TableError((), f"write each {kind} under its own [[{kind}]], with double brackets")
    if not isinstance(defaults, dict):
        raise TableError(("defaults",), "expected a table")
    for kind, table in defaults.items():
        if kind not in _LISTS:
            raise TableError(("defaults",), f'unknown key "{printable(kind)}"{suggestion(kind, _LISTS)}')
        if not isinstance(table, dict):
            raise TableError(("defaults", kind), f"expected one table, [defaults.{kind}]")


def _with_defaults(entry: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Connection tables and `points` are merged key by key. Any other value replaces its default whole."""
    merged = defaults | entry
    for protocol, foreign in _FOREIGN_KEYS.items():
        if protocol in entry and protocol not in defaults and foreign[0] in defaults:
            merged = {key: value for key, value in merged.items() if key in entry or key not in (*foreign, "profile")}
        elif protocol in entry:
            merged = {key: value for key, value in merged.items() if key in entry or key not in foreign}
    for key in ("modbus", "snmp", "points"):
        if isinstance(entry.get(key), dict) and isinstance(defaults.get(key), dict):
            merged[key] = defaults[key] | entry[key]
    if "limit_c" in entry or "ashrae" in entry:
        merged = {key: value for key, value in merged.items() if key in entry or key not in ("limit_c", "ashrae")}
    return merged


def _describe(error: TableError, document: dict[str, Any], defaults: Any) -> str:
    match error.keys:
        case (str(kind), int(position), *rest) if kind in _LISTS:
            entry = document[kind][position]
            name = f'"{printable(str(entry["id"]))}"' if "id" in entry else f"number {position + 1}"
            inherited = _holds(defaults.get(kind), rest, error.cause) and not _holds(entry, rest, error.cause)
            table, keys = f"[defaults.{kind}]" if inherited else f"[[{kind}]] {name}", tuple(rest)
        case (str(name), *rest):
            table, keys = f"[[{name}]]" if name in _LISTS else f"[{printable(name)}]", tuple(rest)
        case _:
            return error.cause
    return ": ".join(filter(None, (table, dotted(keys), error.cause)))


def _holds(table: Any, keys: list[Any], cause: str) -> bool:
    """Whether the value that an error is about was written in this table."""
    unknown = cause.split('"')[1:2] if cause.startswith("unknown key") else []
    for key in (*keys, *unknown):
        if isinstance(key, int):
            break
        if not isinstance(table, dict) or key not in table:
            return False
        table = table[key]
    return True
