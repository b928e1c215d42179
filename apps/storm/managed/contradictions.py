"""Keeps the record to one Nimbus, when a snapshot comes late or a second Nimbus posts another layout.

A call does not say who sent it, so it is judged by what it says. Unless it names the last plan, one that
contradicts the last recorded call is in doubt until the next arrives, which sides with one of the two.
"""

from datetime import timedelta
from typing import Literal

from django.utils import timezone

from apps.clusters.store.stamps import unshown
from apps.engine.difference import in_both, missing
from apps.engine.snapshot import Worker
from apps.storm.managed.reports import Report
from apps.storm.models import CallLog, Exchange

Verdict = Literal["believe", "ignore", "wait"]
PATIENCE = timedelta(seconds=30)  # with a Nimbus that has stopped calling; then the record follows another
CONTESTED = timedelta(minutes=2)  # after a second Nimbus's call, no contradiction gets a second hearing
LAYOUTS_KEPT = 20


def judge(report: Report, before: Report | None, log: CallLog) -> Verdict:
    call = report.call
    # Either way round: if our clock has gone back, Nimbus's may have too, and its uptimes with it.
    if not before or call.says_the_same(before.call) or abs(call.at - before.call.at) > PATIENCE:
        return "believe"
    if _is_older(report, before):
        return "ignore"
    if call.follows(before.call) or not _contradicts(report, before, log):
        return "believe"
    contested = log.rival_at and call.at - log.rival_at < CONTESTED
    verdict = "ignore" if contested else _as_the_next_call_says(report, before)
    if verdict == "ignore":
        log.rival_at = call.at
        log.save(update_fields=["rival_at"])
    return verdict


def remember_layout(log: CallLog, report: Report) -> None:
    if [report.layout] != log.layouts[-1:]:
        log.layouts = [*log.layouts, report.layout][-LAYOUTS_KEPT:]
        with unshown():
            log.save(update_fields=["layouts"])


def _is_older(report: Report, before: Report) -> bool:
    """Uptimes are Nimbus's own clock."""
    then = {topology.id: topology.uptime for topology in before.facts.topologies}
    earlier = [t.uptime < then[t.id] for t in report.facts.topologies if t.id in then]
    return bool(earlier) and all(earlier)


def _contradicts(report: Report, before: Report, log: CallLog) -> bool:
    workers, earlier = report.facts.workers, before.facts.workers
    if not missing(missing(workers, earlier), before.expected):
        return False  # no worker has come from nowhere
    comes_back = report.layout in log.layouts
    loses_workers = bool(missing(in_both(earlier, before.expected), workers))
    if before.call.traits.storm_schedules:
        return comes_back and loses_workers
    return comes_back or (loses_workers and not report.call.failure)


def _as_the_next_call_says(report: Report, before: Report) -> Verdict:
    call = report.call
    if call.repeats > 1:
        return "believe"
    waiting = Exchange.objects.filter(cluster_id=call.cluster_id, recorded=False, facts__isnull=False)
    following = waiting.exclude(pk=call.pk).first()
    if not following:
        return "believe" if abs(timezone.now() - call.at) > PATIENCE else "wait"
    workers = Report(following).facts.workers
    return "ignore" if _distance(workers, before) <= _distance(workers, report) else "believe"


def _distance(workers: list[Worker], report: Report) -> int:
    layouts = report.facts.workers, report.expected
    return min(len(missing(workers, layout)) + len(missing(layout, workers)) for layout in layouts)
