"""Gives each peer an environment of its own, in the cache. Run as a module, it installs them all ahead of a run."""

import subprocess
import sys

from gateway.store import conda

PYTHON = "python 3.12.*"  # ContextForge needs it, and the others get the same
REQUIREMENTS = {
    "contextforge": ["mcp-contextforge-gateway[postgres]==1.1.0", "uvloop", "httptools"],
    "litellm": ["litellm[proxy]==1.108.22", "uvloop", "httptools"],
    "mcp-proxy": ["mcp-proxy==0.13.0", "mcp<2", "httptools"],
}


def programs(peer):
    """Its `bin` folder. It is installed the first time, and again when its requirements change."""
    folder, wanted = conda.programs_dir() / "peers" / peer, "\n".join(REQUIREMENTS[peer])
    finished = folder / ".installed"
    if not finished.exists() or finished.read_text() != wanted:
        print(f"Installing {REQUIREMENTS[peer][0]} into {folder} ...", file=sys.stderr)
        subprocess.run([conda.install(PYTHON) / "python", "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        finished.write_text(wanted)
    return folder / "bin"


if __name__ == "__main__":
    for name in sys.argv[1:] or REQUIREMENTS:
        programs(name)
