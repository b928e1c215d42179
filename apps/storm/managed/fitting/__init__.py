"""Fits whatever Nimbus accepts into a snapshot, so that one odd topology costs nobody else a plan."""

from apps.storm.managed.fitting.reading import Fitted, fit

__all__ = ["Fitted", "fit"]
