"""Stops a run, before its expensive work, where a rival to what was assumed does far better."""

from collections.abc import Iterable, Sequence

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.errors import AuditError
from wherewhen_audit.pipeline.engine.session import Session
from wherewhen_audit.pipeline.guesses.class_order import class_order_fault
from wherewhen_audit.pipeline.guesses.contest import LEAST_GAIN, Contest
from wherewhen_audit.pipeline.guesses.rivals import Rival, rivals_of, views_for
from wherewhen_audit.pipeline.guesses.try_rivals import TryRivals
from wherewhen_audit.pipeline.inputs.plan import FIRST_CLIPS
from wherewhen_audit.pipeline.steps.step import Item
from wherewhen_audit.schemas.model_card import leading_head
from wherewhen_audit.storage.ledger import predicted_classes, stored_rows

_WHOLE_SAMPLE_CLIPS = 0.75 * FIRST_CLIPS  # a few may fail
_HEAT_CLIPS = 12  # of the mistakes. A rival that mends too few of them is tried on no more


def has_guesses(session: Session) -> bool:
    return bool(session.inputs.guessed_orders or _rivals(session))


def foresee_rivals(session: Session) -> None:
    """Before the screening, so that the frames that rivals take come with each clip's own."""
    rivals = _rivals(session)
    session.cache.want_along({clip.clip_id: views_for(rivals, clip) for clip in session.plan[:FIRST_CLIPS]})


def check_guesses(session: Session) -> None:
    """The class order on every clip that is screened so far, and the rest on the first clips of the plan."""
    if fault := _order_fault(session) or _set_up_fault(session):
        later = (table for table in session.folder.tables if table not in ("screen", TryRivals.name))
        session.record.is_unsettled = not any(map(session.folder.parts, later))
        session.record.notes.append(fault)
        raise AuditError(fault)
    if _rivals(session):
        labelled = sum(bool(clip.labels) for clip in _first_clips(session))
        session.record.is_set_up_checked = labelled >= _WHOLE_SAMPLE_CLIPS
    session.cache.want_along({})


def _first_clips(session: Session) -> list[Clip]:
    first = {clip.clip_id for clip in session.plan[:FIRST_CLIPS]}
    return [clip for clip in session.screened_clips() if clip.clip_id in first]


def _order_fault(session: Session) -> str | None:
    places = {clip.clip_id: place for place, clip in enumerate(session.inputs.clips)}
    is_settled = _was_given(session, "classes", "class_names")
    for head, guess in session.inputs.guessed_orders.items():
        clips, labels, answers = _answered(session, sorted(session.plan, key=lambda clip: places[clip.clip_id]), head)
        if clips and (guess.is_named or not is_settled) and (fault := class_order_fault(head, guess, labels, answers)):
            return fault
    return None


def _set_up_fault(session: Session) -> str | None:
    if not (rivals := _rivals(session)):
        return None
    clips, labels, own = _answered(session, _first_clips(session), leading_head(session.record.model.class_names))
    wrong = [place for place, answer in enumerate(own) if answer not in labels[place]]
    if not Contest(labels, own, [next(iter(classes)) for classes in labels]).is_lost():  # not even to a perfect rival
        return None
    finalists, needed_share = rivals, LEAST_GAIN * len(clips) / len(wrong)  # of the mistakes, for a rival to win
    for heat, least_share in ((wrong[:_HEAT_CLIPS], needed_share / 2), (wrong, needed_share)):
        tried = zip(finalists, _answers(session, finalists, [clips[place] for place in heat]), strict=True)
        finalists = [
            rival
            for rival, answers in tried
            if sum(answer in labels[place] for place, answer in zip(heat, answers, strict=True))
            >= least_share * len(heat) - 1e-9
        ]
    contests = [Contest(labels, own, answers) for answers in _answers(session, finalists, clips)]
    lost = [(rival, contest) for rival, contest in zip(finalists, contests, strict=True) if contest.is_lost()]
    if not lost:
        return None
    rival, contest = max(lost, key=lambda one: one[1].gain)
    return (
        f"With {rival.options}, the model {contest} with {rival.instead_of}, which was assumed. Say how it was "
        "trained: add whichever of the two is right to the command."
    )


def _rivals(session: Session) -> list[Rival]:
    also = {"mean": ["std"], "input_size": ["resize"]}
    doubted = [name for name in session.inputs.assumed if not _was_given(session, name, *also.get(name, ()))]
    return [] if session.record.is_set_up_checked else rivals_of(session.inputs.card, doubted)


def _was_given(session: Session, *options: str) -> bool:
    """By this command or one that has finished: had that said something else, this one would have been refused."""
    *earlier, now = session.record.invocations
    commands = [now, *(one for one in earlier if one.finished_at)]
    return any(one.options.get(name) is not None for one in commands for name in options)


def _answered(session: Session, clips: Iterable[Clip], head: str) -> tuple[list[Clip], list[list[int]], list[int]]:
    """Those that are labelled and screened, with their classes and the model's answers."""
    card, predicted = session.record.model, predicted_classes(session.folder, session.record, head)
    outputs = {name: index for index, name in enumerate(card.class_names[head])}
    kept = [clip for clip in clips if clip.labels.get(head) and clip.clip_id in predicted]
    labels = [[outputs[name] for name in card.classes_in(head, clip.labels[head])] for clip in kept]
    return kept, labels, [outputs[predicted[clip.clip_id]] for clip in kept]


def _answers(session: Session, rivals: Sequence[Rival], clips: Sequence[Clip]) -> list[list[int | None]]:
    """For each rival and clip."""
    setup = session.set_up(TryRivals())
    items = [
        Item(
            clip, one, {"item_id": f"{one.options}/{clip.clip_id}", "options": one.options}, (*views_for([one], clip),)
        )
        for one in rivals
        for clip in clips
    ]
    session.complete(setup, [items])
    rows = stored_rows(session.folder, setup.step.name, setup.settings_hash, ["options", "clip_id", "class_index"])
    found = {(row["options"], row["clip_id"]): row["class_index"] for row in rows}
    return [[found.get((rival.options, clip.clip_id)) for clip in clips] for rival in rivals]
