"""It cannot fit its teacher, or needs more photos: agreement on training and held-out photos."""

from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import TEACHER, Answers, Case
from kdviz.findings.diagnosis.finding import GENERAL, Bars, Check, Finding, Outcome
from kdviz.findings.predictions import read_predictions
from kdviz.grid import Cells

UNFIT, GAP = 0.1, 0.05  # the disagreement on training photos, and its rise on held-out ones
TRAINING = "training photos: `training` or `training_split` under [images], then `kdviz measure`"


def _run(case: Case) -> Outcome:
    if not case.is_taught:
        return Outcome(lacks=TEACHER)
    if case.features:
        return Outcome(lacks="networks with classes")
    held_out = {photo.whole_key for photo in case.readings.photos}
    photos = [photo for photo in case.study.index.training() if photo.whole_key not in held_out]
    if not photos:
        is_named = bool(case.study.index.training())
        return Outcome(
            lacks="training photos other than the held-out ones" if is_named else TRAINING
        )
    pair = case.network, case.reference
    trained = Answers.of(*(read_predictions(case.study, n, photos, n.measured[-1:]) for n in pair))
    if not (len(trained.rows) and len(case.answers.rows)):
        return Outcome(lacks="outputs on the training photos, which `kdviz measure` adds")
    seen, new = _differs(case, trained), _differs(case, case.answers)
    if not (len(seen) and len(new)):
        return Outcome()
    unfit, gap = effects.paired(seen, seen & False, UNFIT, 2), effects.apart(new, seen, GAP, 2)
    name, teacher = case.names
    shares = [("Training photos", [1 - seen.mean()]), ("Held-out photos", [1 - new.mean()])]
    bars = Bars(f"Agreement with {teacher}", [name], shares)
    agreement = (
        f"It agrees with {teacher} on {1 - seen.mean():.0%} of {len(seen):,} training photos, and "
        f"on {1 - new.mean():.0%} of {len(new):,} held-out ones"
        f"{', in the classes that it predicts' * (len(new) < len(case.answers.rows))}."
    )
    stake, findings = GENERAL * case.shortfall / max(seen.mean(), new.mean(), 1e-9), []
    if unfit.is_shown and case.is_behind:
        findings.append(
            Finding(
                "cannot-fit-teacher",
                None,
                f"{name} does not fit {teacher} even on its training photos.",
                f"{agreement} In training they differ by {unfit.at_least}.",
                "If your own loop reports better, compare its input with the study's. Otherwise "
                "train for longer, check the learning rate, or take a larger student.",
                stake * unfit.estimate,
                bars,
                ["Training photos"],
            )
        )
    if gap.is_shown and case.is_behind:
        findings.append(
            Finding(
                "needs-more-photos",
                None,
                f"{name} needs more photos: it follows {teacher} better on its training photos.",
                f"{agreement} The gap is {gap.at_least}.",
                "Distil on more photos, which need no labels, or on stronger augmentation with "
                "the teacher seeing each view.",
                stake * gap.estimate,
                bars,
                ["Held-out photos"],
            )
        )
    return Outcome(findings, gap.reach)


def _differs(case: Case, answers: Answers) -> Cells:
    """Where the answers differ, apart from neglected classes, which have their own finding."""
    differs: Cells = answers.ours != answers.theirs
    return differs[~case.answers.neglected[answers.theirs]]


CHECK = Check(
    "Can it not fit its teacher, or does it need more photos?",
    f"They differ on over {UNFIT:.0%} of the training photos, or on {100 * GAP:g} points more of "
    "the held-out ones",
    _run,
)
