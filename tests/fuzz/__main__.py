"""Runs targets under atheris, one after another, each in a process of its own."""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["gateway"]):
    from tests.fuzz import targets


def fuzz(name, seconds, folder):
    """It does not return. The corpus is kept, so the next run goes on from this one."""
    with atheris.instrument_imports(include=["gateway"]):
        target = targets.load(name)
    corpus, dictionary = folder / "corpus", folder / "words"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    dictionary.write_text("".join(f'"\\x{word.hex(" ").replace(" ", r"\x")}"\n' for word in target.WORDS))
    options = {
        "dict": dictionary,
        "artifact_prefix": f"{folder}/",
        "max_total_time": seconds,
        "max_len": 1024,
        "timeout": 10,
        "print_final_stats": 1,
    }
    arguments = [sys.argv[0], str(corpus), *(f"-{option}={value}" for option, value in options.items())]
    atheris.Setup(arguments, partial(_run, target))
    atheris.Fuzz()


def _run(target, data):
    try:
        targets.accepts(target, data)
    except Exception as finding:
        finding.add_note(f"The input: {data!r}")  # libFuzzer's timer can end the process before it saves a file
        raise


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", choices=targets.NAMES, help="default: all")
    parser.add_argument("--seconds", type=int, default=90, help="for each target")
    parser.add_argument("--folder", type=Path, default=Path(".fuzz"), help="for corpora and for inputs that fail")
    options = parser.parse_args()
    if len(options.names) == 1:
        fuzz(options.names[0], options.seconds, options.folder / options.names[0])
    command = [sys.executable, "-m", "tests.fuzz", f"--seconds={options.seconds}", f"--folder={options.folder}"]
    if failed := [name for name in options.names or targets.NAMES if subprocess.run([*command, name]).returncode]:
        sys.exit(f"Findings in {', '.join(failed)}. Their inputs are under {options.folder}.")


main()
