"""What one poll of one device gives."""

from typing import Literal

import msgspec


class Point(msgspec.Struct):
    """One signal as the device sent it and as it is understood. `value` is None where there is no reading."""

    signal: str
    raw: object
    value: float | None
    unit: str = ""
    problem: str | None = None


class Poll(msgspec.Struct):
    """The result of asking a device once.

    A CRAC's values carry its signal names; its run state is `running` (1 or 0), with `standby` (1 or 0) where the
    device has a code for it. A PDU's are `power_kw`, `temperature_c.<index>` and `humidity_pct.<index>`.
    """

    device: str
    schedule: Literal["status", "analog"]
    values: dict[str, float | None]
    problem: str | None = None  # why the device as a whole gave nothing
