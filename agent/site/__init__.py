"""The site file: its structure and how it is read."""

from .load import load_site
from .structure import Crac, Pdu, Rack, Site

__all__ = ["Crac", "Pdu", "Rack", "Site", "load_site"]
