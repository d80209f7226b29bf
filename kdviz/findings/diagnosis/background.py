"""It goes by the background: it loses more than its reference when that is swapped."""

from kdviz.data.alterations import SWAPPED
from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import Case
from kdviz.findings.diagnosis.finding import GENERAL, Check, Finding, Outcome

SIZE = 0.05


def _run(case: Case) -> Outcome:
    one = next((one for one in case.reactions if one.alteration.name == SWAPPED.name), None)
    if one is None:
        return Outcome(lacks="photos with classes and foregrounds, to swap their backgrounds")
    (name, other), (ours, theirs) = case.names, one.losses
    effect = effects.mean(ours - theirs, SIZE, 1, case.dependence)
    if not (effect.is_shown and one.ours[1].mean() < one.theirs[1].mean()):
        return Outcome(reach=effect.reach)
    finding = Finding(
        "goes-by-background",
        SWAPPED.name,
        f"{name} goes by the background more than {other} does.",
        f"{case.reaction_words(one)} It loses more by {effect.at_least}.",
        "See whether a background gives the class away in its training photos. Add photos in "
        "other surroundings, or paste the objects onto other backgrounds.",
        GENERAL * effect.estimate,
        case.altered_bars,
        [one.alteration.title],
        one.examples((ours > 0) & one.theirs[1]),
        f"Photos {SWAPPED.words}, which only {name} loses",
    )
    return Outcome([finding], effect.reach)


CHECK = Check(
    "Does it go by the background?",
    f"It loses over {100 * SIZE:g} points more on another background",
    _run,
)
