"""The headers that carry an upstream's secret, where they can change from call to call."""

from gateway.catalogue.access import Access
from gateway.upstream.oauth import Post, Tokens, basic
from gateway.upstream.secret_files import SecretFiles


class Keyring:
    """A token is kept under its settings, so it outlasts a reload that changes none of them."""

    def __init__(self, files: SecretFiles, post: Post) -> None:
        self._files, self._post = files, post
        self._tokens: dict[Access, Tokens] = {}

    async def headers(self, access: Access) -> dict[str, str]:
        """Raises NoSecret."""
        headers = {name: self._files.text(value, access.upstream).strip() for name, value in access.headers}
        if access.basic:
            headers["Authorization"] = basic(*(self._files.text(half, access.upstream) for half in access.basic))
        if access.oauth:
            if (tokens := self._tokens.get(access)) is None:
                tokens = self._tokens[access] = Tokens(access.upstream, access.oauth, self._files, self._post)
            headers["Authorization"] = await tokens.authorization()
        return headers

    def drop_token(self, access: Access, authorization: str) -> None:
        self._tokens[access].drop(authorization)

    def close(self) -> None:
        for tokens in self._tokens.values():
            tokens.close()
