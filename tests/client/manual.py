import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def examples(language):
    """The code blocks in this language on the client's pages of the manual."""
    text = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("client.md", "integrations.md"))
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
