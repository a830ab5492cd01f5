"""The one place that imports Apprise, which takes a second, and so only when the file names it."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apprise import Apprise

# Apprise and what it sends with. They log hosts, URLs and tokens, some even as warnings.
_INDISCREET_LOGGERS = ("apprise", "urllib3", "requests_oauthlib", "oauthlib")
_NOWHERE = logging.NullHandler()


def apprise_for(url: str) -> Apprise:
    """Ready to send to this URL alone. Raises ValueError, which does not quote it."""
    for logger in map(logging.getLogger, _INDISCREET_LOGGERS):
        logger.propagate = False
        logger.addHandler(_NOWHERE)

    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(app_id="Remit", app_desc="Remit", async_mode=False, http_redirects=False)
    service = None
    with suppress(Exception):  # each service parses its own URLs, and fails in its own way
        service = Apprise.instantiate(url, asset=asset)
    if service is None:
        raise ValueError("Apprise cannot use this URL; check its form, and that its service needs no further package")
    if service.redirects:
        raise ValueError("redirects are never followed; remove redirect= from the URL")
    sender = Apprise(asset=asset)
    sender.add(service)
    return sender
