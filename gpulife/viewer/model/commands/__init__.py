"""The table of commands and their shortcuts, from which the menus and the help are built."""

from gpulife.viewer.model.commands import application, editing

COMMAND_GROUPS = {
    "File": application.FILE_COMMANDS,
    **editing.GROUPS,
    "View": application.VIEW_COMMANDS,
    "Help": application.HELP_COMMANDS,
}
COMMANDS = {command.name: command for group in COMMAND_GROUPS.values() for command in group}
