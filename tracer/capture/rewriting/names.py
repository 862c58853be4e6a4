"""The names that rewritten code adds. None is an identifier, so none can clash with the user's."""

HOOKS = "<hooks>"
GLOBALS = "<globals>"


def made(role: str, number: int) -> str:
    return f"<{role} {number}>"
