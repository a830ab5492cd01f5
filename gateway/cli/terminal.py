"""Asking the person at the terminal, and telling them what went wrong."""

import sys
from typing import Annotated, NoReturn

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
PasswordStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]


def fail(message: object, exit_code: int = 1) -> NoReturn:
    typer.echo(str(message), err=True)
    raise typer.Exit(exit_code)


def ask_password(prompt: str, from_stdin: bool, *, twice: bool = False) -> str:
    if from_stdin:
        try:
            return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            fail("The password on standard input must be UTF-8 text.")
    if not sys.stdin.isatty():
        fail("A password is needed, and there is no terminal to ask at. Pipe it in with --password-stdin.")
    return str(typer.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True))


def confirm(question: str, already_answered: bool) -> None:
    """Asks only a person: a script that runs the command means it."""
    if not already_answered and sys.stdin.isatty():
        typer.confirm(question, abort=True, err=True)
