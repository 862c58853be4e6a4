"""The names that rewritten code adds. None is an identifier, so none can clash with the user's."""

GLOBALS = "<globals>"


def of_hook(name: str) -> str:
    return f"<{name}>"


def made(role: str, number: int) -> str:
    return f"<{role} {number}>"
