"""It is more fragile than its reference: it loses more under an alteration, photo by photo."""

from kdviz.data.alterations import PAINTED_OUT, SWAPPED
from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import ALTERED, Case
from kdviz.findings.diagnosis.finding import INDIRECT, Check, Finding, Outcome

SIZE = 0.1
AUGMENTATIONS = {
    "grey": "colour jitter, and now and then a grey photo",
    "blur": "random blur",
    "low resolution": "random downscaling",
    "noise": "random noise",
    "dark": "changes of brightness",
    "jpeg": "random JPEG compression",
    "mirror": "random flips, if a mirrored photo keeps its class",
}


def _run(case: Case) -> Outcome:
    of_masks = SWAPPED.name, PAINTED_OUT.name
    if not (every := [one for one in case.reactions if one.alteration.name not in of_masks]):
        return Outcome(lacks=ALTERED)
    (name, other), findings, tested = case.names, [], []
    for one in every:
        (ours, theirs), words = one.losses, one.alteration.words
        tested.append(effect := effects.mean(ours - theirs, SIZE, len(every), case.dependence))
        # Where both fall to chance, the better network loses more and is no more fragile.
        if effect.is_shown and one.ours[1].mean() < one.theirs[1].mean() - SIZE / 2:
            findings.append(
                Finding(
                    "fragile",
                    one.alteration.name,
                    f"{name} suffers more than {other} from photos {words}.",
                    f"{case.reaction_words(one)} It loses more by {effect.at_least}.",
                    f"Train with {AUGMENTATIONS.get(one.alteration.name, f'some photos {words}')}. "
                    "Give the teacher the same altered photo as the student.",
                    INDIRECT * effect.estimate,
                    case.altered_bars,
                    [one.alteration.title],
                    one.examples((ours > 0) & one.theirs[1]),
                    f"Photos {words}, which only {name} loses",
                )
            )
    return Outcome(findings, effects.usual_reach(tested))


CHECK = Check(
    "Is it more fragile?", f"It loses over {100 * SIZE:g} points more by an alteration", _run
)
