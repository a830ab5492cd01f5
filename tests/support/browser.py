"""A real browser: Playwright driving the machine's own Chromium."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.clients import PASSWORD

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_PATIENCE_MS = 60_000
_OFF_THE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

expect.set_options(timeout=_PATIENCE_MS)


def chromium():
    """Its path. As root it is installed if need be; anyone else's test is skipped."""
    # Locked before looking, because the program is on PATH before its installation has finished.
    with Path(tempfile.gettempdir(), f"remit-chromium-{os.geteuid()}.lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not _on_path() and os.geteuid() == 0 and shutil.which("apt-get"):
            _apt_get("update")
            _apt_get("install", "--no-install-recommends", "chromium", "fonts-dejavu-core")
        return _on_path() or pytest.skip("Chromium is not on PATH, and installing it takes root and apt-get.")


def _on_path():
    return next(filter(None, map(shutil.which, _NAMES)), None)


def _apt_get(*arguments):
    command = ["apt-get", "--yes", "-qq", "-o", "DPkg::Lock::Timeout=300", *arguments]
    subprocess.run(command, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}, check=True)


@asynccontextmanager
async def open_browser():
    program = chromium()
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=_OFF_THE_NETWORK) as browser,
    ):
        yield browser


@asynccontextmanager
async def open_page():
    async with open_browser() as browser:
        yield await new_page(browser)


async def new_page(browser, **options):
    """With cookies of its own, as if on another person's device."""
    page = await (await browser.new_context(**options)).new_page()
    page.set_default_timeout(_PATIENCE_MS)
    return page


async def add_authenticator(page):
    """A virtual one, whose user is always there and verified."""
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("WebAuthn.enable")
    abilities = dict.fromkeys(("hasResidentKey", "hasUserVerification", "isUserVerified"), True)
    options = {"protocol": "ctap2", "transport": "internal", **abilities}
    await devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})


async def press(page, button):
    """Waits for the page that the form leads to."""
    async with page.expect_navigation():
        await page.get_by_role("button", name=button).click()


async def sign_in(page, email, password=PASSWORD):
    """On a page that shows the form."""
    await page.get_by_label("E-mail").fill(email)
    await page.get_by_label("Password").fill(password)
    await press(page, "Sign in")


async def enrol(page, name="Phone"):
    """On the account page, for someone who has no passkey yet."""
    await page.get_by_label("Name of a new passkey").fill(name)
    await press(page, "Add a passkey")
    await page.get_by_label("Your password").fill(PASSWORD)
    await press(page, "Confirm")
