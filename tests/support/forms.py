"""Reading a page as a person would, and going through the pages that ask again."""

import html
import re

from tests.support.clients import PASSWORD
from tests.support.visitor import Visitor

MARKUP = "<img src=x>\u202e"
MARKUP_SHOWN = "&lt;img src=x&gt;\\u202e"


def text_of(reply):
    return " ".join(html.unescape(re.sub(r"</?(code|bdi|strong)>", "", reply.body.decode())).split())


def copyable(reply, label):
    return html.unescape(re.search(f">{label}</span><code>(.*?)</code>", reply.body.decode())[1])


async def visiting(remit, person):
    visitor = Visitor(remit)
    assert (await visitor.sign_in(person.email)).status == 303
    return visitor


async def send_again(visitor, path, page, **more):
    """Sends the hidden fields of a page that asks again."""
    fields = {}
    for name, value in re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.body.decode(), re.DOTALL):
        fields.setdefault(name, []).append(html.unescape(value))
    return await visitor.post(path, **fields, **more)


async def confirmed(visitor, path, saying, **form):
    """Fails unless the form leads to a page that says this and asks for a proof."""
    asking = await visitor.submit(path, **form)
    assert "Confirm that it is you" in text_of(asking)
    assert saying in text_of(asking)
    return await send_again(visitor, path, asking, password=PASSWORD)
