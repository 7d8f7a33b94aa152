"""What a worker needs to build the audited model."""

import atexit
import contextlib
import os
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.adapter import Adapter, OutputForm
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.loading import ModelSource, load_source, locate_encoder, locate_model
from wherewhen_audit.schemas.model_card import ModelCard


@dataclass(frozen=True)
class ModelRecipe:
    source: ModelSource
    given: Given
    card: ModelCard  # of the model as audited: every class named, summed heads included
    tensors_sha256: str  # of the network that the driver built
    working_folder: Path  # the driver's: a factory may open files by relative paths
    code: dict[Path, bytes] = field(default_factory=dict)  # a user's FILE.py and the modules of theirs that it imports
    gives: OutputForm | None = None  # where the audited heads are not the model's own
    code_hashed: tuple[str, ...] = ()

    def load(self, scratch_folder: str | None = None) -> Classifier:
        """Uses the driver's files where this machine sees them, and else copies its code into `scratch_folder`."""
        source, folder = self._local_source(scratch_folder), self.working_folder
        with contextlib.chdir(folder if folder.is_dir() else os.curdir):
            model = load_source(source, self.given)
        if model.tensors_sha256 != self.tensors_sha256:
            raise AuditError(
                f"{self.card.spec} no longer gives the weights that this run started with. Keep the model's files "
                "unchanged during a run, and have a factory build the same model every time."
            )
        return self.adapt(model)

    def adapt(self, model: Classifier) -> Classifier:
        """The loaded model with the heads of `card`."""
        network = Adapter(model.network, gives=self.gives) if self.gives else model.network
        adapted = Classifier(network, self.card).eval()
        adapted.forms, adapted.takes_any_length, adapted.runs_on = model.forms, model.takes_any_length, model.runs_on
        adapted.is_reentrant = model.is_reentrant
        return adapted

    def _local_source(self, scratch_folder: str | None) -> ModelSource:
        """The driver's file, or else a download or a copy on this machine."""
        if self.source.remote_name and not self.source.is_users and not self.source.path.exists():
            return (locate_encoder if self.source.kind == "encoder" else locate_model)(self.source.remote_name)
        if all(path.is_file() and path.read_bytes() == text for path, text in self.code.items()):
            return self.source
        root = Path(tempfile.mkdtemp(prefix="wherewhen-model-", dir=scratch_folder))
        atexit.register(shutil.rmtree, root, ignore_errors=True)

        def copy_of(path: Path) -> Path:
            return root.joinpath(*path.parts[1:])

        for path, text in self.code.items():
            copy_of(path).parent.mkdir(parents=True, exist_ok=True)
            copy_of(path).write_bytes(text)
        folders = tuple(map(copy_of, self.source.import_folders))
        return replace(self.source, path=copy_of(self.source.path), import_folders=folders)
