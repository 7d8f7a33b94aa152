"""What a worker needs to build the audited model. Small enough to send with every actor."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.classifier import Classifier
from wherewhen_audit.models.loading import ModelSource, load_source
from wherewhen_audit.models.sampling import PartialSampling
from wherewhen_audit.models.summed_heads import SummedHeads
from wherewhen_audit.schemas.model_card import ModelCard


@dataclass(frozen=True)
class ModelRecipe:
    source: ModelSource
    card: ModelCard  # of the model as audited: every class named, summed heads included
    code_file: Path | None = None  # a user's FILE.py; a worker that has its own copy may replace it
    part_indices: dict[str, list[int]] = field(default_factory=dict)  # as `SummedHeads` takes them

    def load(self) -> Classifier:
        """Reads local files only."""
        sampling = self.card.sampling
        source = replace(self.source, path=self.code_file or self.source.path)
        model = load_source(source, PartialSampling(sampling.num_frames, sampling.resize, sampling.input_size))
        if model.card.weights_sha256 != self.card.weights_sha256:
            raise AuditError(
                f"{source.path} no longer gives the model that this run started with: its weights or code differ. "
                "Keep the model's files unchanged during a run, and have a factory build the same model every time."
            )
        network = model.network
        if list(model.card.class_counts) != list(self.card.class_counts):
            network = SummedHeads(network, next(iter(self.card.class_counts)), self.part_indices)
        return Classifier(network, self.card).eval()
