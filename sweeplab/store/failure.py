"""The text of a failed cell: a message, and then the traceback if there is one."""

TRACEBACK = "\n\nTraceback (most recent call last):"


def message_of(failure: str) -> str:
    return failure.partition(TRACEBACK)[0]


def traceback_of(failure: str) -> str:
    """As Python prints it, with the message last."""
    message, heading, frames = failure.partition(TRACEBACK)
    return f"{heading.lstrip()}{frames}\n{message}" if heading else ""
