"""Poll every device of a site on schedule."""

import asyncio
import contextlib
import logging
import math
from collections.abc import AsyncIterator, Callable

from ..adapters.poll import DeviceError, NoAnswer, Poll, Reader, Schedule
from .readers import open_readers
from .site import Site

log = logging.getLogger(__name__)

FAILURES_BEFORE_BACK_OFF = 3
LONGEST_BACK_OFF_S = 10.0
# Polls go out a few at a time: a burst of hundreds overflows socket buffers, and its replies would delay a CRAC's.
BURST = 16
BURST_WAIT_S = 0.025
STRAGGLER_WAIT_S = 1.0
TRAP_SPACING_S = 0.25


async def poll_forever(site: Site, deliver: Callable[[Poll], None], round_done: Callable[[], None]) -> None:
    """Poll until cancelled. Every poll that is due is delivered, with `problem` set if it failed or was skipped.

    `round_done` is called once per `analog_s`, as soon as that round's healthy devices have answered.
    Raises InputError at the start if `check_pollable` would, or if the trap port cannot be had.
    """
    try:
        async with contextlib.AsyncExitStack() as stack:
            readers = stack.enter_context(open_readers(site))
            tasks = asyncio.TaskGroup()
            devices = {name: _Device(name, reader, site, deliver, tasks) for name, reader in readers.items()}
            if site.traps:
                from ..adapters.snmp.traps import listen_for_traps

                agents = {device.id: device.snmp for device in site.devices if device.snmp}
                await stack.enter_async_context(
                    listen_for_traps(site.traps, agents, lambda name: devices[name].hurry())
                )
            async with tasks:
                tasks.create_task(
                    _poll_run_states([devices[crac.id].status for crac in site.cracs], site.poll.status_s)
                )
                jobs = [device.analog for device in devices.values()]
                tasks.create_task(_poll_rounds(jobs, site.poll.analog_s, round_done, tasks))
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    finally:
        await asyncio.sleep(0)  # a transport closes its socket on the loop's next turn


async def _ticks(period_s: float) -> AsyncIterator[float]:
    """The times start + n * period. After a stall, the ticks that were missed are not made up."""
    loop = asyncio.get_running_loop()
    start, count = loop.time(), 0
    while True:
        yield start + count * period_s
        count = max(count + 1, math.floor((loop.time() - start) / period_s))
        await asyncio.sleep(start + count * period_s - loop.time())


async def _poll_run_states(jobs: list["_Job"], period_s: float) -> None:
    if not jobs:
        return
    async for _ in _ticks(period_s):
        for job in sorted(jobs, key=lambda job: job.failures):
            job.due()


async def _poll_rounds(
    jobs: list["_Job"], period_s: float, round_done: Callable[[], None], tasks: asyncio.TaskGroup
) -> None:
    loop = asyncio.get_running_loop()
    burst_wait_s = min(BURST_WAIT_S, 0.5 * period_s * BURST / max(len(jobs), 1))
    async for tick in _ticks(period_s):
        healthy, ailing = [], []
        for job in jobs:
            (ailing if job.is_ailing else healthy).append(job)
        if ailing:
            tasks.create_task(_retry(ailing, min(burst_wait_s, 0.002)))
        awaited: list[asyncio.Task[None]] = []
        for first in range(0, len(healthy), BURST):
            if burst := [task for job in healthy[first : first + BURST] if (task := job.due())]:
                awaited += (await asyncio.wait(burst, timeout=burst_wait_s))[1]
        if awaited:  # one of these may have just died
            await asyncio.wait(awaited, timeout=max(0.0, min(STRAGGLER_WAIT_S, tick + 0.8 * period_s - loop.time())))
        round_done()


async def _retry(jobs: list["_Job"], pause_s: float) -> None:
    for first in range(0, len(jobs), BURST):
        for job in jobs[first : first + BURST]:
            job.due()
        await asyncio.sleep(pause_s)


class _Device:
    """A device's two schedules, and the one log line for each of its departures and returns."""

    def __init__(
        self, name: str, reader: Reader, site: Site, deliver: Callable[[Poll], None], tasks: asyncio.TaskGroup
    ) -> None:
        self.name, self.reader, self.deliver, self.tasks = name, reader, deliver, tasks
        self.status = _Job(self, "status", site.poll.status_s)
        self.analog = _Job(self, "analog", site.poll.analog_s)
        self._away = False
        self._hurrying = False
        self._hurry_again = False

    def note_health(self) -> None:
        problem = self.status.problem or self.analog.problem
        if problem and not self._away:
            log.warning("%s gives no readings: %s", self.name, problem)
        elif self._away and not problem:
            log.info("%s is back", self.name)
        self._away = bool(problem)

    def hurry(self) -> None:
        """Poll now, because of a trap. A storm of traps costs no more than a poll every TRAP_SPACING_S."""
        self._hurry_again = True
        if not self._hurrying:
            with contextlib.suppress(RuntimeError):  # the task group is closing
                self.tasks.create_task(self._hurry())
                self._hurrying = True

    async def _hurry(self) -> None:
        while self._hurry_again:
            self._hurry_again = False
            await self.status.out_of_turn()
            await self.analog.out_of_turn()
            await asyncio.sleep(TRAP_SPACING_S)
        self._hurrying = False


class _Job:
    """One schedule of one device."""

    __slots__ = (
        "_device",
        "_period_s",
        "_retry_at",
        "_schedule",
        "_started_at",
        "_task",
        "failures",
        "problem",
        "silent",
    )

    def __init__(self, device: _Device, schedule: Schedule, period_s: float) -> None:
        self._device, self._period_s = device, period_s
        self._schedule: Schedule = schedule
        self._task: asyncio.Task[None] | None = None
        self._started_at = self._retry_at = 0.0
        self.failures = 0
        self.problem: str | None = None
        self.silent = False

    @property
    def is_ailing(self) -> bool:
        return self.problem is not None or self._task is not None or self._device.status.silent

    @property
    def _has_work(self) -> bool:
        """A device with only a run state has no analog poll; one whose signals are still unknown has nothing else."""
        signals = self._device.reader.signals
        return bool(signals(self._schedule)) or (self._schedule == "analog" and not signals("status"))

    def due(self) -> asyncio.Task[None] | None:
        """Start a poll, or deliver the reason why there is none."""
        if not self._has_work:
            return None
        device, now = self._device, asyncio.get_running_loop().time()
        if self._task:
            # A healthy device that is slower than its schedule has missed nothing until its time is up.
            if self.problem or now - self._started_at > device.reader.patience_s:
                self._deliver_problem(self.problem or "no answer yet")
        elif self is device.analog and device.status.silent:
            self._deliver_problem(device.status.problem)
        elif now < self._retry_at:
            self._deliver_problem(self.problem)
        else:
            return self._start(now)
        return None

    async def out_of_turn(self) -> None:
        while self._task:  # it may have been answered before the event that the trap is about
            await asyncio.wait([self._task])
        if self._has_work:
            await asyncio.wait([self._start(asyncio.get_running_loop().time())])

    def _start(self, now: float) -> asyncio.Task[None]:
        self._started_at = now
        self._task = self._device.tasks.create_task(self._poll())
        return self._task

    async def _poll(self) -> None:
        device = self._device
        try:
            values = await device.reader.read(self._schedule)
        except DeviceError as error:
            self._failed(str(error), isinstance(error, NoAnswer))
        except Exception as error:  # whatever one device sends, the others must still be polled
            if not self.problem:
                log.exception("cannot read %s", device.name)
            self._failed(f"its reply could not be read ({type(error).__name__})", silent=False)
        else:
            device.deliver(Poll(device.name, self._schedule, values))
            if self.problem:
                if self.silent:
                    device.status._retry_at = device.analog._retry_at = 0.0
                self.failures, self.problem, self.silent, self._retry_at = 0, None, False, 0.0
                device.note_health()
        finally:
            self._task = None
        if self is device.analog and not device.status._started_at and not self.problem:
            device.status.due()  # an SNMP unit's run state has only now been found

    def _failed(self, problem: str, silent: bool) -> None:
        self.failures += 1
        self.problem, self.silent = problem, silent
        if self.failures >= FAILURES_BEFORE_BACK_OFF:
            now = asyncio.get_running_loop().time()
            step_s = max(self._period_s, now - self._started_at)
            wait_s = step_s * (2 if self.failures == FAILURES_BEFORE_BACK_OFF else 4)
            # Less half a period, so that a tick which falls due at that very moment is not passed over.
            self._retry_at = now + min(wait_s, LONGEST_BACK_OFF_S) - self._period_s / 2
        self._deliver_problem(problem)
        self._device.note_health()

    def _deliver_problem(self, problem: str | None) -> None:
        device = self._device
        device.deliver(Poll(device.name, self._schedule, dict.fromkeys(device.reader.signals(self._schedule)), problem))
