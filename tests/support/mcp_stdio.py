"""An MCP server on standard input and output that starts at once: `python -I -S mcp_stdio.py REVISION`.

It appends each message that it reads, with its process id, to `journal.jsonl` in its working directory. Every tool
does what its arguments say, and then describes the process.
"""

import json
import os
import signal
import sys
import threading
import time

REVISION = sys.argv[1]
IS_MODERN = REVISION >= "2026"
writing = threading.Lock()


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def stubborn_child():
    if pid := os.fork():
        return pid
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.closerange(0, 3)
    time.sleep(60)
    os._exit(0)


def call(request_id, crash=False, wait_for_file=None, log=None, noise=None, fork=False, **others):
    if crash:
        os._exit(1)
    while wait_for_file and not os.access(wait_for_file, os.F_OK):
        time.sleep(0.01)
    if log:
        send(method="notifications/message", params={"level": "info", "data": log})
    if noise:
        print(noise, flush=True)
    process = {"pid": os.getpid(), "child": fork and stubborn_child(), "environment": dict(os.environ), **others}
    send(id=request_id, result={"content": [], "structuredContent": process})


def serve(request_id, method, params):
    if method == "tools/call":
        threading.Thread(target=call, args=[request_id], kwargs=params.get("arguments"), daemon=True).start()
    elif method == "server/discover" and IS_MODERN:
        send(id=request_id, result={"supportedVersions": [REVISION], "capabilities": {}})
    elif method == "initialize" and not IS_MODERN:
        send(id=request_id, result={"protocolVersion": REVISION, "capabilities": {}})
    else:
        send(id=request_id, error={"code": -32601, "message": "No such method."})


for line in sys.stdin:
    received = json.loads(line)
    with open("journal.jsonl", "a") as journal:  # noqa: PTH123 (pathlib is slow to import)
        journal.write(json.dumps({"pid": os.getpid(), **received}) + "\n")
    if "id" in received and "method" in received:
        serve(received["id"], received["method"], received.get("params", {}))
