"""The arguments of `wa.audit` and `wa.scan` as a run's options, and the live objects beside them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wherewhen_audit.datasets.hub_videos import as_manifest, has_video_files
from wherewhen_audit.datasets.readers.manifest import manifest_text
from wherewhen_audit.datasets.readers.registry import is_dataset_name
from wherewhen_audit.errors import AuditError, refuse_secrets
from wherewhen_audit.models.families.wrapped import is_model
from wherewhen_audit.pipeline.inputs.config_file import build_config, named_options, read_options, tidied
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.schemas.config import AUDIT, OptionSet, RunConfig
from wherewhen_audit.schemas.run_record import TORCH_DATASET
from wherewhen_audit.storage import files
from wherewhen_audit.storage.folder import Folder
from wherewhen_audit.storage.parts import checksum_of


def read_call(
    model: Any, data: Any, keywords: Mapping[str, Any], accepted: OptionSet = AUDIT
) -> tuple[RunConfig, Live]:
    file = keywords.get("config")
    options = named_options({name: value for name, value in keywords.items() if name != "config"})
    options = (read_options(Path(file)) if file else {}) | options
    for value in options.values():  # before a DataFrame is stored
        refuse_secrets(value)
    if isinstance(model, str | os.PathLike):
        options["model"] = os.fspath(model)
    elif model is not None and not is_model(model):
        raise AuditError(
            f"model is a {type(model).__name__}. Give a torch.nn.Module, a function, or a SPEC such as model.py:build."
        )
    if has_video_files(data):
        data = as_manifest(data, options.get("item_keys", {}))
    is_named = isinstance(data, str | os.PathLike | pd.DataFrame)
    options = {"root": os.curdir} | options if isinstance(data, pd.DataFrame) else options
    options |= _data_options(data, options, accepted) if is_named else {"dataset": TORCH_DATASET}

    in_process = {} if options.keys() & {"address", "clip_timeout_seconds"} else {"workers": 0}
    config = build_config(None, in_process | options, accepted)
    is_live = is_model(model)
    config = config.model_copy(update={"model": None}) if is_live else config
    return config, Live(model if is_live else None, None if is_named else data)


def _data_options(data: Any, options: Mapping[str, Any], accepted: OptionSet) -> dict[str, Any]:
    if isinstance(data, pd.DataFrame):
        # Kept in the run, where later commands find it. Its paths start here, unless `root` says otherwise.
        content, folder = (
            manifest_text(data).encode(),
            Folder(tidied("out", options.get("out", accepted.default_out("manifest")))),
        )
        refuse_secrets(content.decode())
        name = f"manifests/{checksum_of(content)}.csv"
        folder.write_bytes(name, content)
        return {"dataset": "manifest", "annotations": f"{folder.location.rstrip('/')}/{name}"}
    name = os.fspath(data)
    if isinstance(data, str) and is_dataset_name(name):
        return {"dataset": name}
    if files.is_folder(files.absolute(name)):
        return {"dataset": "folder", "root": name}
    return {"dataset": "manifest", "annotations": name} if files.suffix_of(name) else {"dataset": name}
