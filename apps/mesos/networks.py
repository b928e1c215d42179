"""The networks that a cluster's polls may contact."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_network


class AllowedNetworks:
    def __init__(self, networks: Iterable[str]) -> None:
        self._networks = [ip_network(network) for network in networks]

    def __contains__(self, address: IPv4Address | IPv6Address) -> bool:
        if isinstance(address, IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped  # the packets go to this one
        # Connecting to the unspecified address reaches this machine, whatever network holds it.
        return not address.is_unspecified and any(address in network for network in self._networks)
