"""Where the files that ship beside the code are: inside a wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

ADMIN_UI = _ROOT / "admin_ui"
CONFIG = _ROOT / "config"
MIGRATIONS = _ROOT / "migrations"
