"""The example catalogues in `config/`."""

import re
from pathlib import Path

from tests.support.stack import UPSTREAM_SECRET

FOLDER = Path(__file__).parents[2] / "config"
NAMES = ("github", "gitlab", "gitea", "stripe", "slack", "openai")


def at_the_mock(name):
    """With only its host and its secret changed."""
    text = re.sub(r"(?m)^(    url: )https://[\w.]+", r"\1UPSTREAM", (FOLDER / f"{name}.yaml").read_text())
    return re.sub(r"\$\{\w+\}", UPSTREAM_SECRET, text)
