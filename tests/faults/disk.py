"""A small disk of the suite's own, which can be filled."""

import os
import subprocess
from contextlib import contextmanager, suppress

_SIZE = "1g"


class Disk:
    """Where nothing can be mounted it is a plain folder, and `why_unfillable` says why."""

    def __init__(self, folder, why_unfillable):
        self.folder, self.why_unfillable = folder, why_unfillable
        self._filler = folder / "filler"

    @classmethod
    @contextmanager
    def mounted(cls, folder):
        folder.mkdir()
        why_not = _mount(folder)
        try:
            yield cls(folder, why_not)
        finally:
            if not why_not:
                subprocess.run(["umount", "--lazy", folder], check=True)

    def fill(self):
        assert self.folder.is_mount(), "only the suite's own tmpfs may be filled"
        room = os.statvfs(self.folder)
        with self._filler.open("ab") as filler, suppress(OSError):  # the server took some of the room meanwhile
            os.posix_fallocate(filler.fileno(), filler.tell(), room.f_bavail * room.f_frsize)

    def free(self):
        self._filler.unlink(missing_ok=True)


def _mount(folder):
    """Why it could not, or None."""
    if os.geteuid() != 0:
        return "mounting a tmpfs takes root"
    command = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE},mode=0700", "tmpfs", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    return f"a tmpfs cannot be mounted: {done.stderr.strip()}" if done.returncode else None
