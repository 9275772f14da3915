"""The subcommands. To add one, write its module and list it in `COMMANDS`.

A module defines `add_arguments(parser)` and `run_command(arguments)`, which raises InputError for bad input.
"""

COMMANDS = {
    "serve": "open the page in a browser",
    "train": "learn a world, and print what was learned and how good it is",
    "solve": "print a world's exact values and best moves",
    "compare": "compare algorithms, or values of a setting, over many seeds",
    "export": "write a figure, a recorded run as one file, or the widget for a static site",
    "worksheet": "write updates to work out by hand, and their answer key",
    "compile": "compile every algorithm now, so that nothing waits for that later",
    "worlds": "list the built-in worlds",
}
