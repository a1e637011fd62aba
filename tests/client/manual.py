import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(*pages):
    """The language and the text of each code block on these pages of the manual."""
    text = "".join((DOCS / page).read_text(encoding="utf-8") for page in pages)
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def examples(language):
    """The code blocks in this language on the client's pages of the manual."""
    return [text for found, text in blocks("client.md", "integrations.md") if found == language]
