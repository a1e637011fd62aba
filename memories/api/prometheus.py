"""One space's figures for Prometheus. All come from the database, so every worker reports the same."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import accumulate

from django.db.models import Count, Sum
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from memories.errors import Forbidden
from memories.models import Job
from memories.models.metrics import RequestCount
from memories.services.base.access import Access
from memories.services.base.telemetry import metrics
from memories.services.curation.stats import stats


def exposition(access: Access) -> bytes:
    if access.bound_user is not None:
        raise Forbidden("Metrics cover a whole space, so they need a key that is not bound to a user.")
    return generate_latest(_Collector(access))


@dataclass(frozen=True)
class _Collector:
    access: Access

    def collect(self) -> Iterator[Metric]:
        rows = list(self.access.space.request_counts.order_by("endpoint", "status"))
        yield _requests(rows)
        yield _durations(rows)
        yield from _contents(self.access)
        yield from _work(self.access)


def _requests(rows: list[RequestCount]) -> Metric:
    totals: Counter[tuple[str, str]] = Counter()
    for row in rows:
        totals[row.endpoint, str(row.status)] += row.count
    family = CounterMetricFamily("jevmemory_requests", "API requests.", labels=["endpoint", "status"])
    for labels, count in totals.items():
        family.add_metric(labels, count)
    return family


def _durations(rows: list[RequestCount]) -> Metric:
    by_endpoint = defaultdict(list)
    for row in rows:
        by_endpoint[row.endpoint].append(row)
    bounds = [*(str(ms / 1000) for ms in metrics.BUCKETS_MS), "+Inf"]
    family = HistogramMetricFamily("jevmemory_request_seconds", "Time to answer.", labels=["endpoint"])
    for endpoint, own in by_endpoint.items():
        counts = (sum(row.count for row in own if row.within_ms == ms) for ms in metrics.BOUNDS_MS)
        buckets = list(zip(bounds, accumulate(counts), strict=True))
        family.add_metric([endpoint], buckets, sum(row.ms for row in own) / 1000)
    return family


def _contents(access: Access) -> Iterator[Metric]:
    held = stats(access)
    facts = asdict(held.facts)
    yield GaugeMetricFamily("jevmemory_pinned_facts", "Pinned facts.", facts.pop("pinned"))
    yield GaugeMetricFamily("jevmemory_flagged_facts", "Facts flagged for review.", facts.pop("flagged"))
    yield _gauge("jevmemory_facts", "Stored facts.", "status", facts.items())
    yield GaugeMetricFamily("jevmemory_users", "Users.", access.space.owners.count())
    yield GaugeMetricFamily("jevmemory_open_conversations", "Open conversations.", held.active_sessions)
    yield GaugeMetricFamily("jevmemory_messages", "Stored messages.", held.total_messages)


def _work(access: Access) -> Iterator[Metric]:
    jobs = dict(access.space.jobs.values_list("state").annotate(Count("pk")))
    yield _gauge(
        "jevmemory_jobs", "Background jobs.", "state", ((s, jobs.get(s, 0)) for s in Job.State.values)
    )
    today = access.space.tallies.filter(day=timezone.now().date()).values_list("gate")
    for field, meaning in (("judge_calls", "Calls to the judge"), ("judge_tokens", "The judge's tokens")):
        totals = today.annotate(total=Sum(field))
        yield _gauge(f"jevmemory_{field}_today", f"{meaning} since midnight UTC.", "gate", totals)


def _gauge(name: str, meaning: str, label: str, values: Iterable[tuple[str, float]]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for label_value, value in values:
        family.add_metric([label_value], value)
    return family
