from typing import TYPE_CHECKING

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from redis import RedisError
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle

if TYPE_CHECKING:
    from rest_framework.views import APIView


class CallerThrottle(SimpleRateThrottle):
    """A limit for each token and each account."""

    duration: int
    num_requests: int

    def get_rate(self) -> str:
        return f"{settings.API_REQUESTS_PER_MINUTE}/minute"

    def get_cache_key(self, request: Request, view: "APIView") -> str:
        return f"throttle:{type(request.auth).__name__}:{request.user.pk}"

    def throttle_failure(self) -> bool:
        """Requests from before the clock went back would count until it had caught up."""
        self.history = [at for at in self.history if abs(self.now - at) < self.duration]
        return len(self.history) < self.num_requests and self.throttle_success()

    def allow_request(self, request: Request, view: "APIView") -> bool:
        try:
            return super().allow_request(request, view)
        except RedisError:
            return True  # an operator must be able to act while Redis is down


class ProcessThrottle(CallerThrottle):
    """The same limit, counted in each process's memory, for a caller that cannot wait for Redis."""

    cache = LocMemCache("throttle", {})
