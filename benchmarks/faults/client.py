import random
import threading
import traceback
from typing import Any

import httpx

from benchmarks.rig.product import Product


class Client(threading.Thread):
    """Takes one step after another against a cluster, whatever state the server is in."""

    pause = (20.0, 40.0)  # the least and the most seconds between steps, unless it is hurried

    def __init__(self, product: Product, cluster: str, seed: int) -> None:
        super().__init__(name=f"{type(self).__name__} of {cluster}", daemon=True)
        self.api, self.route = product.api, f"clusters/{cluster}/"
        self.random = random.Random(f"{self.name} {seed}")
        self.failures: list[str] = []
        self._stopping, self._hurried = False, threading.Event()
        self.resting = threading.Event()

    def step(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        try:
            while not self._stopping:
                self._hurried.clear()
                self.step()
                self.resting.set()
                self._hurried.wait(self.random.uniform(*self.pause))
                self.resting.clear()
        except Exception:
            self.failures.append(f"{self.name} stopped: {traceback.format_exc()}")

    def hurry(self) -> None:
        """Cuts the next pause short."""
        self._hurried.set()

    def stop(self) -> None:
        self._stopping = True
        while self.is_alive():
            self.hurry()
            self.join(0.1)

    def send(self, method: str, route: str, body: object = None) -> httpx.Response | None:
        """None if no answer came."""
        try:
            return self.api.request(method, self.route + route, json=body)
        except httpx.TransportError:
            return None

    def ask(self, method: str, route: str, body: object = None) -> Any:
        """The answer, or None unless it succeeded."""
        response = self.send(method, route, body)
        return response.json() if response and response.is_success else None
