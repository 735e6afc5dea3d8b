"""Starting another Python process that imports what this one would."""

import sys


def python_command(code: str, *arguments: str) -> list[str]:
    """The command that runs `code`. Unlike a plain `python -c`, it imports nothing from the working directory."""
    return [sys.executable, "-c", f"import sys; sys.path[:] = {list(map(str, sys.path))!a}; {code}", *arguments]
