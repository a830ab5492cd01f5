"""An upstream's `identity_token`: what the gateway needs to vouch for a caller there."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Attestation:
    issuer: str
    audience: str
    keys_dir: Path
