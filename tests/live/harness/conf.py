"""The configuration of a Storm that reacts in seconds and idles at almost no CPU."""

LOOPBACK = "127.0.0.1"
ZOOKEEPER_PORT = 2181
NIMBUS_PORT = 6627
UI_PORT = 8080
LIGHT_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xss512k"]
PARK = "org.apache.storm.policy.WaitStrategyPark"

COMMON = {
    "storm.zookeeper.servers": [LOOPBACK],
    "storm.zookeeper.port": ZOOKEEPER_PORT,
    "storm.local.hostname": LOOPBACK,
    "nimbus.seeds": [LOOPBACK],
    "nimbus.thrift.port": NIMBUS_PORT,
    "ui.port": UI_PORT,
    "storm.scheduler": "org.apache.storm.scheduler.resource.ResourceAwareScheduler",
    # Without authentication, the user that runs Nimbus would own every topology.
    "storm.thrift.transport": "org.apache.storm.security.auth.plain.PlainSaslTransportPlugin",
    "storm.daemon.metrics.reporter.plugins": [],
    "storm.nimbus.retry.times": 1,
    # React quickly.
    "nimbus.monitor.freq.secs": 1,
    "scheduler.config.cache.expiration.secs": 1,
    "scheduler.config.loader.polltime.secs": 1,
    "supervisor.monitor.frequency.secs": 1,
    "supervisor.heartbeat.frequency.secs": 2,
    "supervisor.worker.shutdown.sleep.secs": 1,
    "executor.metrics.frequency.secs": 3,
    # Never mistake a busy machine for a failure.
    "storm.zookeeper.session.timeout": 120_000,
    "storm.zookeeper.connection.timeout": 120_000,
    "nimbus.task.launch.secs": 600,
    "nimbus.task.timeout.secs": 300,
    "supervisor.worker.start.timeout.secs": 600,
    "supervisor.worker.timeout.secs": 300,
    # This sweep deletes the files of a live topology whose name has a space, and the supervisor then exits.
    "supervisor.localizer.cleanup.interval.ms": 3_600_000,
    # Keep workers small and asleep.
    "worker.childopts": " ".join(["-Xmx128m", *LIGHT_JVM]),
    "topology.worker.logwriter.childopts": " ".join(["-Xmx32m", *LIGHT_JVM]),
    "topology.executor.receive.buffer.size": 1024,
    "topology.disable.loadaware.messaging": True,
    "topology.spout.wait.strategy": PARK,
    "topology.spout.wait.park.microsec": 500_000,
    "topology.bolt.wait.strategy": PARK,
    "topology.bolt.wait.park.microsec": 500_000,
    "topology.backpressure.wait.strategy": PARK,
    "topology.backpressure.wait.park.microsec": 500_000,
    "topology.backpressure.check.millis": 1000,
}

# Added to the configuration of a topology that moves tuples.
BRISK = {
    "topology.spout.wait.park.microsec": 20_000,
    "topology.bolt.wait.park.microsec": 20_000,
    "topology.max.spout.pending": 100,
    "topology.message.timeout.secs": 10,
    "topology.stats.sample.rate": 1.0,
}


def supervisor(number):
    """Each supervisor is its own host, at a loopback address."""
    first_port = 6700 + 10 * number
    return {
        "storm.local.hostname": f"127.0.1.{number + 1}",
        "supervisor.thrift.port": 6630 + number,
        "supervisor.slots.ports": list(range(first_port, first_port + 4)),
        "storm.resource.isolation.plugin.enable": True,
        "storm.resource.isolation.plugin": "harness.OwnWorkers",
        "supervisor.cpu.capacity": 100.0,
        "supervisor.memory.capacity.mb": 2048.0,
    }


# Added to a supervisor's configuration: it takes assignments, and starts no worker.
NO_WORKERS = {"storm.resource.isolation.plugin": "harness.NoWorkers"}
