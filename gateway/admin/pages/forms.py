"""What forms share: lists of values, showing a refused one again, asking twice, and working once."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import wraps
from typing import Any
from uuid import UUID

from aiohttp import web

from gateway.admin.pages.visit import Visit, checked
from gateway.control.actor import Actor
from gateway.control.errors import Conflict, Declined, Forbidden, Invalid

Submit = Callable[[Visit, Actor], Awaitable[web.Response]]
Show = Callable[[Visit, Actor, Declined | None], Awaitable[web.Response]]

_FORBIDDEN_AS_TYPED = ("exceeds_own_role", "withheld")


def back_to(show: Show) -> Callable[[Submit], Submit]:
    """A refusal that other input could mend leads back to the form, which `show` fills from `visit.form`."""

    def decorate(submit: Submit) -> Submit:
        @wraps(submit)
        async def handler(visit: Visit, actor: Actor) -> web.Response:
            try:
                return await submit(visit, actor)
            except (Invalid, Conflict, Forbidden) as declined:
                if isinstance(declined, Forbidden) and declined.reason not in _FORBIDDEN_AS_TYPED:
                    raise
                return await show(visit, actor, declined)

        return handler

    return decorate


def second_step(visit: Visit, question: str, consequence: str, label: str, back: str) -> web.Response:
    """For what cannot be undone. The page sends the same form again, and then `is_sure`."""
    texts = {"question": question, "consequence": consequence, "label": label}
    return visit.render("second_step.html", None, back=back, typed=visit.form, **texts)


def is_sure(visit: Visit) -> bool:
    return "sure" in visit.form


def once(visit: Visit, actor: Actor) -> Actor:
    """For a form whose answer shows a secret, and so cannot be a redirect: a reload sends it again."""
    return replace(actor, form_id=visit.field("form_id", UUID))


def words(visit: Visit, name: str, kind: Any) -> list[str]:
    """Ticked boxes, or a field that holds several values with spaces or commas between."""
    given = " ".join(visit.form.getall(name, [])).replace(",", " ").split()
    return list(checked(name, kind, sorted(set(given))))


def in_query(visit: Visit, name: str, kind: Any) -> Any:
    """None if it is left empty."""
    value = visit.request.query.get(name, "").strip()
    return checked(name, kind, value) if value else None


def listed(names: Iterable[str], nothing: str = "nothing") -> str:
    return ", ".join(sorted(names)) or nothing
