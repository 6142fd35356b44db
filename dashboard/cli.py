"""The `placewise` command: Django's management commands, with the options that settings depend on read first."""

import argparse
import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--data-dir", "--bind", "--follow"):
        early.add_argument(option)
    early.add_argument("--demo", action="store_true")
    options = early.parse_known_args()[0]
    if options.data_dir:
        os.environ["PLACEWISE_DATA_DIR"] = options.data_dir
    if options.demo or options.follow:
        os.environ.setdefault("PLACEWISE_DATA_DIR", ".data/demo" if options.demo else ".data/mirror")
    if options.bind:
        os.environ["PLACEWISE_BIND"] = options.bind
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # NumPy would start idle threads; nothing here multiplies matrices
    execute_from_command_line(sys.argv)
