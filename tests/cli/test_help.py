"""Help is grouped, whole and narrow enough."""

import re

import pytest
from typer.main import get_command

from kistore.cli.main import COMMANDS, application
from tests.support import cli


def sections(*command):
    """Each heading, with the first word of each of its entries."""
    text = cli(None, *command, "--help").out
    blocks = re.findall(r"^(\S.*):\n((?: .*\n)+)", text, re.MULTILINE)
    return {heading: re.findall(r"^  ([^\s,]+)", body, re.MULTILINE) for heading, body in blocks}


def test_each_command_is_listed_once_under_a_job():
    jobs = sections()
    assert "--version" in jobs.pop("Options")
    assert sorted(name for names in jobs.values() for name in names) == sorted(COMMANDS)
    assert next(iter(jobs)) == "Tune a kernel" and "Commands" not in jobs
    assert {"run", "diff"} <= set(jobs["Tune a kernel"])
    assert "check" in jobs["Gate a pull request, and follow a project"]
    assert "search" in jobs["Find the best"]
    assert {"claim", "trust"} <= set(jobs["Publish and check a paper's table"])
    assert "sync" in jobs["Keep and share the store"]


@pytest.mark.parametrize("group", [(), ("trust",), ("hooks",)], ids=str)
def test_no_description_is_cut_short(group):
    listed = get_command(application())
    for name in group:
        listed = listed.commands[name]
    words = cli(None, *group, "--help").words
    for name, command in listed.commands.items():
        assert " ".join([name, *command.help.partition("\n\n")[0].split()]) in words


@pytest.mark.parametrize("command", ["add", "run"])
def test_the_flags_of_add_are_grouped_and_none_is_lost(command):
    found = sections(command)
    assert list(found)[:2] == ["Arguments", "Options"]
    del found["Arguments"]
    assert {"--dry-run", "--json"} <= set(found["Options"])
    assert "--unit" in found["Reading the file"]
    assert "--hardware" in found["Where and how it ran"]
    assert max(map(len, found.values())) <= 10
    parameters = get_command(application()).commands[command].params
    flags = [p.opts[0] for p in parameters if p.param_type_name == "option"]
    assert sorted(flag for group in found.values() for flag in group) == sorted([*flags, "-h"])


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_is_plain_and_fits_80_columns(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli(None, *command.split(), "--help")
    assert shown.code == 0 and "\x1b" not in shown.out
    assert max(map(len, shown.out.splitlines())) <= 80
