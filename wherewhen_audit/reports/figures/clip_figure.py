"""The paper's figure for one clip, with the model's answers as its caption."""

from dataclasses import dataclass
from pathlib import Path

from wherewhen_audit.reports.figures.evidence import Evidence
from wherewhen_audit.storage.atomic import save_output


@dataclass(frozen=True)
class Answer:
    """One head's prediction on the intact clip, and what the masks leave of it."""

    head: str
    predicted: str
    intact_probability: float
    masked_predicted: str
    masked_probability: float
    label: str | None = None

    def __str__(self) -> str:
        label = "" if self.label in (None, self.predicted) else f" (labelled {self.label})"
        changed = "" if self.masked_predicted == self.predicted else f", where it becomes {self.masked_predicted}"
        return (
            f"Predicted {self.head}: {self.predicted}{label}, {self.intact_probability:.0%} intact and "
            f"{self.masked_probability:.0%} under the masks{changed}."
        )


@dataclass(frozen=True)
class ClipFigure:
    title: str
    evidence: Evidence
    answers: list[Answer]
    warnings: list[str]

    @property
    def sentences(self) -> list[str]:
        times = self.evidence.frame_times
        span = [f"{len(times)} frames, from {times[0]:.2f} s to {times[-1]:.2f} s."] if times else []
        return [*map(str, self.answers), *span]

    def write(self, path: Path) -> None:
        from wherewhen_audit.reports.figures.figure import figure_format, render_figure  # matplotlib is slow to load

        sentences = self.sentences
        if self.evidence.original is None:
            sentences.append("The video could not be read, so only the masks are drawn.")
        save_output(
            path, render_figure(self.evidence, figure_format(path), title=self.title, caption=" ".join(sentences))
        )
