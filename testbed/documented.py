"""The examples in the manual, for the tests and benchmarks that run them."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def documented_sql(page):
    """By the comment in each one's first line."""
    return {block.partition("\n")[0].removeprefix("-- "): block for block in code_blocks(page, "sql")}
