"""Installs the reporter and the relay as docs/reporter.md says, with periods of seconds."""

from tests.support.needs import ROOT

JAR = ROOT / "reporter" / "target" / "fairweather-reporter.jar"
SYSTEM_REPORTERS = "storm.topology.metrics.system.reporters"
PERIOD = 3


class Reporting:
    """For `LiveStorm(reporting=...)`. The relay waits until `connect` has given it a token."""

    def __init__(self, product, cluster="storm"):
        self.product, self.cluster = product, cluster
        self.token_file = product.folder / "relay.token"
        self.conf = {
            SYSTEM_REPORTERS: [{"class": "fairweather.reporter.Reporter", "period.secs": PERIOD}],
            "storm.daemon.metrics.reporter.plugins": ["fairweather.reporter.Relay"],
            "fairweather.url": product.url,
            "fairweather.cluster": cluster,
            "fairweather.relay.token.file": str(self.token_file),
            "fairweather.relay.period.secs": PERIOD,
        }

    def connect(self):
        """Call it once the server has the cluster."""
        self.token_file.write_text(self.product.manage("token", "relay", "--reports-for", self.cluster))
