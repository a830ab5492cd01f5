"""Programs that conda-forge lacks. Debian's packages are only unpacked: installing one would start a server."""

import fcntl
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from gateway.store import conda


def unpacked(*names, libraries="$^"):
    """The files of the first of these packages that exists, and of its dependencies that match `libraries`."""
    if not shutil.which("apt-get"):
        pytest.skip(f"{names[0]} is not on PATH, and fetching it takes apt-get.")
    root = conda.programs_dir() / f"debian-{names[0]}"
    root.parent.mkdir(parents=True, exist_ok=True)
    with root.with_suffix(".lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=root.parent) as folder:
                _fetch(Path(folder), names, libraries).rename(root)
    return root


def _fetch(folder, names, libraries):
    (folder / "lists/partial").mkdir(parents=True)
    own_lists = ["-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]  # so it needs no root
    apt_get = ["apt-get", "-qq", *own_lists]
    subprocess.run([*apt_get, "update"], check=True)
    name = next(name for name in names if subprocess.call([*apt_get, "download", name], cwd=folder) == 0)
    needs = subprocess.check_output(["apt-cache", *own_lists, "depends", name], text=True)
    for library in re.findall(rf": ((?:{libraries})\S*)", needs):
        subprocess.run([*apt_get, "download", library], cwd=folder, check=True)
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder / "files"], check=True)
    return folder / "files"
