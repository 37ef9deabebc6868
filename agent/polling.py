"""Poll every device of a site on schedule."""

from collections.abc import Callable

from ..adapters.poll import Poll
from .site import Site


async def poll_forever(site: Site, deliver: Callable[[Poll], None], round_done: Callable[[], None]) -> None:
    """Poll until cancelled. Every poll that is due is delivered, with `problem` set if it failed or was skipped.

    `round_done` is called once per `analog_s`, as soon as that round's healthy devices have answered.
    """
    raise NotImplementedError
