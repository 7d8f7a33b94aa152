"""Source groups that a file's name gives away."""

import re

_UCF_NAME = re.compile(r"(?:^|/)(?:v_)?([^/]+_g\d+)_c\d+(?:\.\w+)?$")


def source_group_of(path: str) -> str:
    """UCF-style clips `v_Name_g01_c01` and `v_Name_g01_c02` were cut from one video. Any other is its own group."""
    match = _UCF_NAME.search(path)
    return match[1] if match else path
