"""A Storm whose Thrift calls are signed in with Kerberos, and checked by `SimpleACLAuthorizer`."""

from tests.live.harness import artifacts, conf
from tests.live.harness.storm import LiveStorm
from tests.support.kdc import REALM

DAEMON = f"storm/{conf.LOOPBACK}"
AUTH = "org.apache.storm.security.auth"
SECURED = {
    "storm.thrift.transport": f"{AUTH}.kerberos.KerberosSaslTransportPlugin",
    "storm.principal.tolocal": f"{AUTH}.KerberosPrincipalToLocal",
    "nimbus.authorizer": f"{AUTH}.authorizer.SimpleACLAuthorizer",
    "supervisor.authorizer": f"{AUTH}.authorizer.SupervisorSimpleACLAuthorizer",
    "nimbus.admins": ["storm"],
    "nimbus.supervisor.users": ["storm"],
    # A secured Nimbus puts ACLs on its nodes, so ZooKeeper must know it. A password does for that.
    "storm.zookeeper.auth.scheme": "digest",
    "storm.zookeeper.auth.payload": "storm:zookeeper",
    "storm.zookeeper.superACL": "world:anyone",
    "storm.nimbus.zookeeper.acls.check": False,
}
# Storm finds the host in a principal only if it has its realm.
LOGIN = """{section} {{
    com.sun.security.auth.module.Krb5LoginModule required
    useKeyTab=true keyTab="{keytab}" principal="{principal}@{realm}" storeKey=true serviceName="storm";
}};
"""


class KerberosStorm(LiveStorm):
    """The `owner` of a submission, or the `user` of a command, is one of `principals`.

    Java must be told the KDC's krb5.conf, through JAVA_TOOL_OPTIONS.
    """

    def __init__(self, home, *, kdc, principals, **options):
        super().__init__(home, **options)
        self.common_conf |= SECURED
        self.keytabs = {principal: kdc.add(principal) for principal in (DAEMON, *principals)}
        # Each principal has a JVM of its own. The first takes the one that LiveStorm starts.
        self.clients = {f"client{number or ''}": principal for number, principal in enumerate(principals)}

    def _start(self):
        super()._start()
        for name in list(self.clients)[1:]:
            self._java(name, "harness.Client", {}, [artifacts.HARNESS_JAR], piped=True)

    def _java(self, name, main, settings, *jars, **options):
        principal, file = self.clients.get(name, DAEMON), self.home / "conf" / f"{name}.jaas"
        file.write_text(
            "".join(
                LOGIN.format(
                    section=section, keytab=self.keytabs[principal], principal=principal, realm=REALM
                )
                for section in ("StormServer", "StormClient")
            )
        )
        super()._java(name, main, settings | {"java.security.auth.login.config": str(file)}, *jars, **options)

    def _ask(self, request):
        [client] = [name for name, principal in self.clients.items() if principal == request["user"]]
        super()._ask(request | {"user": "nobody"}, client)  # only the ticket says who it is
