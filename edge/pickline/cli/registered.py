"""The commands that other packages add to `pickline`, through entry points."""

import inspect
import re
from importlib.metadata import EntryPoints, entry_points
from typing import Any

import typer
from typer.core import TyperGroup

from pickline.extras import missing_library

ENTRY_POINTS = "pickline.commands"


class ExtensibleGroup(TyperGroup):
    """A group of commands that also has those which other packages register for it.

    An entry point names a Typer command function, or a `typer.Typer` of several. Those in `pickline.commands` join
    `pickline` itself, and those in `pickline.commands.data` join `pickline data`. One is loaded only when it is
    called or listed, so a line that starts imports none of them.
    """

    # Typer's context and command classes are Click's in some versions and its own in others.
    def list_commands(self, ctx: Any) -> list[str]:
        return [*super().list_commands(ctx), *(entry.name for entry in self._registered())]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        command = self._own_or_registered(ctx, cmd_name)
        if command is not None and command.help:
            # Otherwise the list of commands cuts each summary off at the end of its line.
            command.short_help = re.split(r"(?<=\.)\s", command.help, maxsplit=1)[0]
        return command

    def _own_or_registered(self, ctx: Any, cmd_name: str) -> Any:
        own = super().get_command(ctx, cmd_name)
        if own is not None or cmd_name not in self._registered().names:
            return own
        registered = self._registered()[cmd_name].load()
        holder = typer.Typer(rich_markup_mode=None)
        if inspect.isfunction(registered):
            holder.command(cmd_name)(registered)
        else:
            holder.add_typer(registered, name=cmd_name)
        return typer.main.get_group(holder).commands[cmd_name]

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            if ctx.invoked_subcommand in self.commands:
                raise
            raise missing_library(error) from error

    def _registered(self) -> EntryPoints:
        return entry_points(group=f"{ENTRY_POINTS}.{self.name}" if self.name else ENTRY_POINTS)
