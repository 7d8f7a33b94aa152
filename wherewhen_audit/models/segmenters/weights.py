"""A network of transformers, from a folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from wherewhen_audit.errors import AuditError, is_out_of_memory
from wherewhen_audit.models.families.huggingface import quiet_transformers
from wherewhen_audit.models.process_state import seeded
from wherewhen_audit.text import first_line


def pretrained(kind: Any, folder: Path, config: Callable[[], Any] = lambda: None) -> Any:
    """No weight may be missing, since it would be drawn at random."""
    options = {"dtype": torch.float32, "local_files_only": True, "trust_remote_code": False, "weights_only": True}
    try:
        with quiet_transformers(), seeded():
            network, report = kind.from_pretrained(folder, config=config(), output_loading_info=True, **options)
    except Exception as error:  # the folder may hold anything
        if is_out_of_memory(error):
            raise
        fault = first_line(error)
    else:
        if not (missing := sorted(report["missing_keys"])):
            return network.eval().requires_grad_(False)
        fault = f"it lacks {missing[0]}"
    raise AuditError(
        f"The network in {folder} cannot be loaded ({fault}). Download it again, or give --segmenter motion."
    )
