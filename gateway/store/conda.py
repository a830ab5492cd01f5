"""Programs from conda-forge, for a machine that lacks them."""

import asyncio
import fcntl
import os
import re
import sys
from pathlib import Path

import platformdirs


def programs_dir() -> Path:
    """Under root, a place that the unprivileged user who runs the program can reach."""
    return platformdirs.site_cache_path("remit") if os.geteuid() == 0 else platformdirs.user_cache_path("remit")


def install(spec: str) -> Path:
    """The `bin` folder that holds, say, "postgresql 17.*". It is fetched the first time only."""
    prefix = programs_dir() / re.sub(r"[^a-z0-9]+", "-", spec).strip("-")
    finished = prefix / ".installed"
    if not finished.exists():
        umask = os.umask(0o022)
        try:
            prefix.mkdir(parents=True, exist_ok=True)
            with prefix.with_suffix(".lock").open("w") as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                if not finished.exists():
                    print(f"Installing {spec} from conda-forge into {prefix} ...", file=sys.stderr)
                    asyncio.run(_fetch(spec, prefix))
                    finished.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


async def _fetch(spec: str, prefix: Path) -> None:
    import rattler  # large, and seldom needed

    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
