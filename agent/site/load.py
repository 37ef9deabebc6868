"""Read a site file."""

from pathlib import Path

import msgspec
import tomli

from ...adapters.errors import InputError
from .structure import Site


def load_site(path: Path) -> Site:
    try:
        table = tomli.loads(path.read_text(encoding="utf-8-sig"))
        return msgspec.convert(table, Site, dec_hook=lambda _, text: path.parent / text)
    except (tomli.TOMLDecodeError, msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from None
