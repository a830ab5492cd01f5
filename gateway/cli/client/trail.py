"""`remit trail`."""

from gateway.cli.help import Commands

app = Commands("Export, verify and explain the trail.")
