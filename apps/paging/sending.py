"""Hands one message to Apprise, and says what became of it. It touches no database."""

import logging
import queue
import re
import threading
from collections.abc import Sequence
from typing import NamedTuple

from django.utils.text import Truncator

from apps.clusters.credentials import CANNOT_READ, unreadable
from apps.engine.validation import InputError
from apps.paging.addresses import is_chat, open_service, without_address
from apps.paging.messages import Message

TIMEOUT_SECONDS = 30
LONGEST_CAUSE = 400
# Apprise tells the real cause only in its debug log.
DETAIL = re.compile(r"(?:\w+ Exception|Response Details):\s*(.*)", re.DOTALL)
SYSTEM_ERROR = re.compile(r"\[(?:Errno -?\d+|SSL: \w+)\] ([^'\"()]+)|(Read timed out|timed out)")
# Some of a message's recipients have it. Sending it again would flood those.
PARTLY_SENT = re.compile(r"Sent |SMTP recipient .* was refused")
MARKUP = re.compile(r"[@<]|\](?=\()")


class Outcome(NamedTuple):
    sent: bool
    failure: str = ""  # may be set though it was sent, if some recipient was refused


def send(address: str, message: Message) -> Outcome:
    """Returns within TIMEOUT_SECONDS, even if the service answers a byte at a time."""
    if unreadable(address):
        return Outcome(False, CANNOT_READ)
    if not address:
        return Outcome(False, "The route has no address. Enter it again.")
    outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
    threading.Thread(target=lambda: outcomes.put(_notify(address, message)), daemon=True).start()
    try:
        return outcomes.get(timeout=TIMEOUT_SECONDS)
    except queue.Empty:
        return Outcome(False, f"The service did not answer within {TIMEOUT_SECONDS} seconds.")


def _notify(address: str, message: Message) -> Outcome:
    from apprise import Apprise, NotifyFormat, NotifyType

    try:
        service = open_service(address, incident=message.incident, resolves=message.is_ending)
    except InputError as error:
        return Outcome(False, f"The address {error.cause}.")
    title, body = message.title, message.body
    if is_chat(address):
        title, body = _inert(title), _inert(body)
    result = Apprise(service).notify(
        body,
        title,
        notify_type=NotifyType.SUCCESS if message.is_ending else NotifyType.FAILURE,
        body_format=NotifyFormat.TEXT,
        log_level=logging.DEBUG,
    )
    if result:
        return Outcome(True)
    log = [(entry.level, entry.message) for entry in result.logs()]
    cause = " ".join(without_address(_cause(log), address).split())
    printable = "".join(filter(str.isprintable, cause))
    return Outcome(any(PARTLY_SENT.match(line) for _, line in log), Truncator(printable).chars(LONGEST_CAUSE))


def _inert(text: str) -> str:
    """A zero-width space keeps a chat service from reading @channel, <…> or [a](b) as a mention or link."""
    return MARKUP.sub("\\g<0>\u200b", text)


def _cause(log: Sequence[tuple[str, str]]) -> str:
    told = []
    for level, line in log:
        if level in ("WARNING", "ERROR"):
            told.append(line)
        elif detail := DETAIL.match(line):
            system = SYSTEM_ERROR.search(detail[1])
            told.append(system[1] or system[2] if system else re.sub(r"^b(['\"])(.*)\1$", r"\2", detail[1]))
    sentences = (f"{line.strip(' .')}." for line in dict.fromkeys(told) if line)
    return " ".join(sentences) or "The service did not take the message, and gave no cause."
