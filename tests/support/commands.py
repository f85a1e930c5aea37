"""Runs a command in the test's own process, where the shipped models can be replaced."""

import json

from typer.testing import CliRunner

from pickline.cli.main import app


def output_of(*arguments):
    """A user's mistake is raised, as the PicklineError whose text they would read."""
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def json_of(*arguments):
    """The command's lines of JSON."""
    return [json.loads(line) for line in output_of(*arguments, "--json").splitlines()]
