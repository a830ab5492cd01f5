"""The machine's limit: one nginx process that forwards, with no checks and no log."""

import grp
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks import processes
from gateway.store import conda

_FILE = """
{user}
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    keepalive_requests 100000000;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    upstream tools {{ server {upstream}; keepalive 128; keepalive_requests 100000000; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass http://tools; proxy_http_version 1.1; proxy_set_header Connection ""; }}
    }}
}}
"""


@contextmanager
def before(upstream_url):
    program = shutil.which("nginx") or conda.install("nginx 1.*").with_name("sbin") / "nginx"
    # Under root it looks up a default account, which not every system has.
    user = f"user root {grp.getgrgid(0).gr_name};" if os.geteuid() == 0 else ""
    (port,) = processes.free_ports(1)
    with tempfile.TemporaryDirectory(prefix="remit-bench-") as folder, Path(folder, "log").open("w") as log:
        file = Path(folder, "nginx.conf")
        file.write_text(_FILE.format(user=user, port=port, upstream=upstream_url.removeprefix("http://")))
        with processes.serving("nginx", port, log, [program, "-p", folder, "-c", file, "-e", "stderr"]):
            yield f"http://127.0.0.1:{port}"
