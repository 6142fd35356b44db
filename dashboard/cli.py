"""The `placewise` command: Django's management commands, with the options that settings depend on read first."""

import argparse
import os
import signal
import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, load_command_class

from dashboard import __version__
from dashboard.config.process import tune_process

USAGE = """\
Placewise explains why a Nomad job is not placed, and what would fix it.

usage: placewise COMMAND [options]

  serve --demo        try it out, at http://127.0.0.1:4646/
  serve               serve the pages, the admin and the API
  serve --follow URL  mirror a real Nomad, read-only
  why JOB|FILE        explain a job in the terminal
  study KIND          would we survive, what to buy, what can go, how to patch
  load_snapshot FILE  load the JSON of `nomad operator snapshot state`
  worker              run scheduling passes and studies, where REDIS_URL is set
  user NAME           add a user, or change a role or password
  token               make, list or revoke API tokens

`placewise COMMAND --help` gives a command's options. Django's own commands work too: `placewise help --commands`."""


def main() -> None:
    try:
        try:
            _run(sys.argv[1:])
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would flush again as it ends
        sys.exit(128 + signal.SIGPIPE)


def _run(arguments: list[str]) -> None:
    if arguments in ([], ["help"], ["-h"], ["--help"]):
        print(USAGE)
    elif arguments in (["version"], ["--version"]):
        print(__version__)
    elif arguments[0] in ("why", "study"):  # only clients of the API, so they need not wait for Django to start
        load_command_class("dashboard", arguments[0]).run_from_argv(sys.argv)
    else:
        _configure()
        execute_from_command_line(sys.argv)


def _configure() -> None:
    early = argparse.ArgumentParser("placewise", add_help=False)
    for option in ("--data-dir", "--bind", "--follow"):
        early.add_argument(option, nargs="?")
    early.add_argument("--demo", action="store_true")
    options = early.parse_known_args()[0]
    if options.data_dir:
        os.environ["PLACEWISE_DATA_DIR"] = options.data_dir
    if options.demo or options.follow:
        os.environ.setdefault("PLACEWISE_DATA_DIR", ".data/demo" if options.demo else ".data/mirror")
    if options.bind:
        os.environ["PLACEWISE_BIND"] = options.bind
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"  # not one left over from another project
    tune_process()
    try:
        settings.INSTALLED_APPS  # noqa: B018 (reads the environment)
    except ImproperlyConfigured as error:
        sys.exit(str(error))
