"""The latest message on each topic of one hall, and whether it still holds."""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from ..messages import Expiring, Forecast, Payload, SlaAlert

HORIZONS_MINUTES = (5, 15)  # where there is room for only a few figures

Kind = TypeVar("Kind", bound=Payload)


@lru_cache(maxsize=64)
def epoch_s(rfc3339: str) -> float:
    return datetime.fromisoformat(rfc3339).timestamp()


class Heard(NamedTuple, Generic[Kind]):
    payload: Kind
    age_s: float
    stale: bool


class Latest:
    """Ages are counted on the caller's steady clock, so no step or skew of a wall clock revives a message."""

    def __init__(self) -> None:
        self.held: dict[str, tuple[Payload, float]] = {}  # topic -> the payload, and when it was made
        self.cut_off = False  # the agent cannot be heard, so nothing holds

    def heard(self, topic: str, kind: type[Kind], now: float) -> Heard[Kind] | None:
        payload, made_at = self.held.get(topic, (None, now))
        if not isinstance(payload, kind):
            return None
        life_s = epoch_s(payload.valid_until) - epoch_s(payload.time) if isinstance(payload, Expiring) else math.inf
        return Heard(payload, now - made_at, self.cut_off or now - made_at > life_s)

    def valid(self, topic: str, kind: type[Kind], now: float) -> Heard[Kind] | None:
        heard = self.heard(topic, kind, now)
        return None if heard is None or heard.stale else heard

    def below(self, prefix: str, kind: type[Kind], now: float) -> Iterator[tuple[str, Heard[Kind]]]:
        """Stale ones too, each with the rest of its topic."""
        for topic in self.held:
            if topic.startswith(prefix) and (heard := self.heard(topic, kind, now)):
                yield topic.removeprefix(prefix), heard


def seconds_left(alert: Heard[SlaAlert]) -> float | None:
    seconds = alert.payload.seconds_to_limit
    return None if seconds is None else max(seconds - alert.age_s, 0.0)


def forecast_c(heard: Heard[Forecast], minutes: float) -> float | None:
    """The temperature so many minutes from now. A forecast's own minutes count from when it was made."""
    forecast, wanted = heard.payload, minutes + heard.age_s / 60
    if not forecast.minutes or minutes > forecast.minutes[-1]:
        return None
    before, before_c = 0, forecast.now_c
    for minute, c in zip(forecast.minutes, forecast.c, strict=False):
        if minute >= wanted and minute > before:
            return c if before_c is None else before_c + (c - before_c) * (wanted - before) / (minute - before)
        before, before_c = minute, c
    return before_c
