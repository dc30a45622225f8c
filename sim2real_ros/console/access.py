"""Who may use the console: a page of its own origin, and beyond loopback only with the token."""

import hmac
import ipaddress
from collections.abc import Collection, Mapping
from typing import NamedTuple


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None


class Access(NamedTuple):
    # None: it listens on loopback, and no name but that of loopback leads to it.
    token: str | None
    host_names: Collection[str] = ()

    def refusal(self, host: str, headers: Mapping[str, str], is_the_page: bool) -> str | None:
        """`host` is the request's, without its port."""
        # Anyone's name can be made to lead to this address. An address cannot.
        if not (is_loopback(host) or host in self.host_names or (self.token and _address(host))):
            return "The console has no such host name. Use its address, or start it with --host-name."
        own = [f"{scheme}://{headers.get('Host', '')}".lower() for scheme in ("http", "https")]
        if headers.get("Origin", own[0]).lower() not in own:
            return "Requests from another origin are refused."
        follows_a_link = is_the_page and headers.get("Sec-Fetch-Dest") == "document"
        if headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not follows_a_link:
            return "Requests from another site are refused."
        return None

    def admits(self, given: str) -> bool:
        return self.token is None or hmac.compare_digest(given.encode(errors="replace"), self.token.encode())
