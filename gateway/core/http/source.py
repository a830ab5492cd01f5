"""Where a request came from. `X-Forwarded-For` is believed only as far back as trusted proxies wrote it."""

from collections.abc import Iterable, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address


def source_address(peer: str, forwarded_for: Iterable[str], trusted: Sequence[IPv4Network | IPv6Network]) -> str:
    if not trusted:
        return peer
    source = peer
    for claimed in (peer, *reversed(",".join(forwarded_for).split(","))):
        try:
            address = ip_address(claimed.strip().partition("%")[0])
        except ValueError:
            break
        source = str(address)
        if not any(address in network for network in trusted):
            break
    return source
