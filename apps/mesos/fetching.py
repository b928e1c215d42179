"""Asks many agents at once, so that a slow one holds up no other."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

import httpx

from apps.clusters.addresses import is_web_address
from apps.mesos import messages
from apps.mesos.client import LARGEST_MASTER_RESPONSE, Access, CallError, Client, RefusedCallError
from apps.mesos.config import LONGEST_URL, MOST_AGENTS, Config
from apps.mesos.messages import storable
from apps.mesos.networks import AllowedNetworks
from apps.mesos.usage import LARGEST_FIGURE

# Few agents are asked at a time, so that none runs out of time while we parse the others' answers.
# One that is slow to answer stops counting among them, so that it delays no other.
ASKED_AT_ONCE = 16
QUICK_ANSWER_TICKS, TICK_SECONDS = 6, 0.05
MOST_CONNECTIONS = 400
BATCH_SECONDS = 1.0
MOST_CONTAINERS = 5000

logger = logging.getLogger(__name__)
T = TypeVar("T")


class Target(NamedTuple):
    url: str
    hostname: str = ""  # asked of the agent when empty
    mesos_id: str = ""
    problem: str = ""  # why the master says that it is no use asking


@dataclass
class Reading:
    hostname: str
    mesos_id: str
    state: messages.State
    containers: list[messages.Container] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


Answer = tuple[Target, Reading | CallError]


class Fetcher:
    def __init__(self, config: Config, credentials: tuple[str, str] | None = None) -> None:
        self._timeout, self._interval = config.timeout, config.interval
        self._access = Access(AllowedNetworks(config.allowed_networks), ThreadPoolExecutor(32), credentials)
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        # A look-up cannot be interrupted, so one that hangs is left behind.
        self._access.resolver.shutdown(wait=False, cancel_futures=True)

    def list_agents(self, master: str) -> list[Target]:
        """Raises CallError."""

        async def ask() -> messages.Agents:
            async with Client(master, self._access, largest=LARGEST_MASTER_RESPONSE) as client:
                return await self._in_time(client.call("GET_AGENTS", messages.Agents))

        # In a thread, because the caller's may have an event loop of its own.
        return _targets(self._access.resolver.submit(asyncio.run, ask()).result(), httpx.URL(master).scheme)

    def read_agents(self, targets: Sequence[Target]) -> Iterator[list[Answer]]:
        """Yields answers in batches as they arrive. Requests go on while the caller stores them.

        Until the slowest has answered or run out of time, the others are asked again at every interval.
        """
        answers: queue.SimpleQueue[Answer | None] = queue.SimpleQueue()

        def work() -> None:
            try:
                asyncio.run(self._read_all(targets, answers.put))
            finally:
                answers.put(None)

        threading.Thread(target=work, name="mesos-fetch", daemon=True).start()
        while first := answers.get():
            batch, closes = [first], time.monotonic() + BATCH_SECONDS
            with suppress(queue.Empty):
                while answer := answers.get(timeout=max(0, closes - time.monotonic())):
                    batch.append(answer)
                answers.put(None)
            yield batch

    async def _read_all(self, targets: Sequence[Target], deliver: Callable[[Answer], None]) -> None:
        asking, connections = asyncio.Semaphore(ASKED_AT_ONCE), asyncio.Semaphore(MOST_CONNECTIONS)

        async def visit(target: Target) -> None:
            async with connections:
                async with asking:
                    reading = asyncio.create_task(self._read_or_fail(target))
                    await _wait_briefly(reading)
                deliver((target, await reading))

        async def revisit(target: Target, first: asyncio.Task[None]) -> None:
            await asyncio.gather(first, asyncio.sleep(self._interval))
            while not self._closed.is_set():  # new settings may forbid these addresses
                await asyncio.gather(visit(target), asyncio.sleep(self._interval))

        firsts = [asyncio.create_task(visit(target)) for target in targets]
        repeats = [asyncio.create_task(revisit(*each)) for each in zip(targets, firsts, strict=True)]
        await asyncio.gather(*firsts)
        for repeat in repeats:  # the next poll takes over
            repeat.cancel()

    async def _read_or_fail(self, target: Target) -> Reading | CallError:
        if target.problem:
            return CallError(target.problem)
        try:
            async with Client(target.url, self._access) as client:
                return await self._in_time(_read(client, target))
        except CallError as error:
            return error
        except Exception as error:  # one agent's failure must not stop the poll of the others
            logger.error("Polling %s failed with %s", target.url, type(error).__name__)
            return CallError(f"The poll failed with {type(error).__name__}.")

    async def _in_time(self, calls: Awaitable[T]) -> T:
        try:
            return await asyncio.wait_for(calls, self._timeout)
        except TimeoutError:
            raise CallError(f"No full answer within {self._timeout} s.") from None


async def _wait_briefly(reading: asyncio.Task[T]) -> None:
    """A tick that comes late does not count: we were busy, and more requests would only make us slower."""
    ticks = 0
    while ticks < QUICK_ANSWER_TICKS and not reading.done():
        began = time.monotonic()
        await asyncio.wait([reading], timeout=TICK_SECONDS)
        ticks += time.monotonic() - began < 1.5 * TICK_SECONDS


async def _read(client: Client, target: Target) -> Reading:
    reading = Reading(target.hostname, target.mesos_id, await client.call("GET_STATE", messages.State))
    try:
        answer = await client.call("GET_CONTAINERS", messages.Containers, {"show_standalone": True})
        reading.containers = answer.containers[:MOST_CONTAINERS]
        if len(answer.containers) > MOST_CONTAINERS:
            reading.warnings.append(f"Only the first {MOST_CONTAINERS:,} containers are read.")
    except RefusedCallError as error:
        reading.warnings.append(str(error))
    try:
        metrics = (await client.call("GET_METRICS", messages.Metrics, {})).metrics
        reading.metrics = {
            m.name: m.value for m in metrics if m.value is not None and 0 <= m.value <= LARGEST_FIGURE
        }
    except RefusedCallError as error:
        reading.warnings.append(str(error))
    if not reading.hostname:
        reading.hostname, reading.mesos_id = await _identify(client, target)
    return reading


async def _identify(client: Client, target: Target) -> tuple[str, str]:
    """An agent's host name and id. Old agents lack GET_AGENT, and an ACL may deny GET_FLAGS."""
    with suppress(RefusedCallError):
        return _identity((await client.call("GET_AGENT", messages.Identity)).agent_info)
    with suppress(RefusedCallError):
        for flag in (await client.call("GET_FLAGS", messages.Flags)).flags:
            if flag.name == "hostname" and flag.value:
                return storable(flag.value), ""
    return httpx.URL(target.url).host, ""


def _identity(info: messages.AgentInfo) -> tuple[str, str]:
    return storable(info.hostname), storable(info.id.value) if info.id else ""


def _targets(listed: messages.Agents, scheme: str) -> list[Target]:
    if len(listed.agents) + len(listed.recovered_agents) > MOST_AGENTS:
        raise CallError(f"The master lists more than {MOST_AGENTS:,} agents.")
    targets = [
        _target(
            scheme, f"{info.hostname}:{info.port}", info, "It has not come back since the master restarted."
        )
        for info in listed.recovered_agents
    ]
    # An agent that started afresh is listed twice for a while; the active entry comes last and wins.
    for agent in sorted(listed.agents, key=lambda each: each.active):
        info = agent.agent_info
        # The pid's address needs no DNS, but a certificate is for the name.
        address = agent.pid.partition("@")[2] if scheme == "http" else ""
        problem = "" if agent.active and not agent.deactivated else "The master lists it as inactive."
        targets.append(_target(scheme, address or f"{info.hostname}:{info.port}", info, problem))
    return list({target.url: target for target in targets}.values())


def _target(scheme: str, address: str, info: messages.AgentInfo, problem: str) -> Target:
    url = storable(f"{scheme}://{address}", LONGEST_URL)
    try:
        parsed = httpx.URL(url)
        valid = is_web_address(parsed) and not parsed.userinfo and parsed.raw_path == b"/"
    except (httpx.InvalidURL, ValueError):
        valid = False
    return Target(url, *_identity(info), problem if valid else "The master gives no valid address for it.")
