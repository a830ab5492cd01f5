"""What an upstream sends back, read both as a link in a header and as a JSON body."""

import json
import re
from urllib.parse import urljoin, urlsplit

from yarl import URL

from gateway.core.http.links import ELSEWHERE, Links
from tests.fuzz.checks import as_text, splits, words

SEEDS = [
    *words(
        "https://crm.test/v1/a?b=c#d //CRM.test:443/v1 /v10 ../b ?page=2 http://alias.test:81/a https://other.test/"
    ),
    b'<https://crm.test/v1/a?page=2>; rel="next", </v1/b>; rel="last"',
    b'{"a": "https://crm.test/v1/a", "b": ["http://alias.test:81", "https://crm.test/v10"]}',
    rb'["HTTP:\/\/crm.test:443\u002fv1{?a}", "say \"https://crm.test/v1\"", "\\", "https://crm.test/v1"]',
]
WORDS = words(r'https:// http:// crm.test alias.test:81 /v1 :443 :80 :0 / // \/ \u002F " \" \\ "h ? # @ [ ] < > .. %2e')

GATEWAY = "http://gateway.test"
ASKED = "https://crm.test/v1/contacts/7"
LINKS = Links("crm", URL("https://crm.test/v1"), [URL("http://alias.test:81")], in_json=True)
_BASE = re.compile(r"(?i:https?)://(?:(?i:crm\.test)(?::80|:443)?/v1|(?i:alias\.test):81)(?=[/?#{]|\Z)", re.ASCII)


def check(data):
    _check_link(as_text(data))
    rewritten = _rewritten([data])
    for pieces in splits(data):
        assert _rewritten(pieces) == rewritten
    try:
        before = _strings_and_all(data)
    except ValueError, RecursionError:
        return
    for old, new in zip(before, _strings_and_all(rewritten), strict=True):
        found = _BASE.match(old)
        turned = f"{GATEWAY}/crm{old[found.end() :]}" if found else old
        assert new == turned or (new == old and re.search(rb"\\u", data))  # a base in escapes is not looked for


def _rewritten(pieces):
    rewriter = LINKS.rewriter(GATEWAY)
    return b"".join(map(rewriter.feed, pieces)) + rewriter.feed(b"", is_last=True)


def _strings_and_all(data):
    values, found = [json.loads(data.decode(), object_pairs_hook=list)], []
    while values:
        value = values.pop()
        is_nested = isinstance(value, list | tuple)
        values += value if is_nested else []
        found.append(str(len(value) if is_nested else value))
    return found


def _check_link(link):
    (_, location), (_, listed) = LINKS.rewrite([("Location", link), ("Link", link)], URL(ASKED), GATEWAY)
    assert listed.count("<") == link.count("<")
    if location != link:
        assert re.match(rf"{GATEWAY}(?:{ELSEWHERE}\Z|/crm(?:[/?#]|\Z))", location)
    if not (link.isascii() and link.isprintable()):
        return
    try:
        url = urlsplit(urljoin(ASKED, link))
        place = url.hostname, url.port
    except ValueError:
        return
    if url.scheme == "https" and place in [("crm.test", None), ("crm.test", 443)] and link.startswith("https://crm"):
        assert location != link
    if location != link:
        assert place[0] in ("crm.test", "alias.test")
