"""The command that repeats a run."""

import os
import shlex
import subprocess
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any

import typer

from skgmn.cli._flags import app


def command_again(name: str, flags: SimpleNamespace, without: Collection[str] = ()) -> str:
    """The subcommand ``name`` with these flags, for this system's shell. It replaces its earlier output."""
    root: Any = typer.main.get_command(app)
    words = ["skgmn", name]
    for parameter in root.commands[name].params:
        value = getattr(flags, parameter.name, None)
        if parameter.name in (*without, "force") or value is None or value == parameter.default:
            continue
        if parameter.param_type_name == "argument":
            words.append(os.path.join(os.curdir, value) if str(value).startswith("-") else str(value))
        elif parameter.is_flag:
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
        else:
            for one in value if parameter.multiple else [value]:
                words += [min(parameter.opts, key=len), str(one)]
    words.append("--force")
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
