"""Why a provider's word was not taken. No text here quotes a token or a secret."""


class InvalidToken(Exception):
    pass


class ExpiredToken(InvalidToken):
    """The provider did sign it."""


class ProviderUnavailable(Exception):
    """It did not answer, or not as an OpenID provider does."""
