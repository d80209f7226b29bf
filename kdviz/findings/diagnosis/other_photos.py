"""It was trained on other-looking photos: an alteration helps it, or leaves it untouched."""

import numpy as np

from kdviz.data.alterations import OF_ANY_PHOTO
from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import ALTERED, Case, Reaction
from kdviz.findings.diagnosis.finding import Check, Finding, Outcome

GAIN, SPARED = 0.01, 0.05  # the sizes of the two signs
UNTOUCHED = 0.25  # of the reference's loss, at most
BEHIND = 0.03  # on the photos as they are. To be untouched at no such price is a virtue
ABOVE_CHANCE = 0.1
CAUSES = {
    "grey": "a conversion to grey, or strong colour jitter",
    "blur": "a blur that is always applied, or photos that were stored small",
    "low resolution": "photos that were stored small, or crops that are enlarged a lot",
    "noise": "noise that is always added",
    "dark": "another scaling or normalisation than the study's, or darker photos",
    "jpeg": "photos that were stored as poor JPEGs",
    "mirror": "a flip that is always applied",
}


def _run(case: Case) -> Outcome:
    """Each alteration has two tests: of a gain, and of being spared what hurts the reference."""
    if not (every := [one for one in case.reactions if one.alteration in OF_ANY_PHOTO]):
        return Outcome(lacks=ALTERED)
    (name, other), findings, tested = case.names, [], []
    tests = 2 * len(every)
    for one in every:
        (ours, theirs), words = one.losses, one.alteration.words
        behind = float(one.theirs[0].mean() - one.ours[0].mean())
        effect = effects.paired(one.ours[1], one.ours[0], GAIN, tests, case.dependence)
        sign, size = "does better on them", "It gains"
        examples, fate = ours < 0, "it gets right only so"
        may_be_spared = theirs.mean() > SPARED and behind > BEHIND and _is_untouched(one)
        if may_be_spared and not effect.is_shown:
            both = one.ours[0] & one.theirs[0]  # a photo that it has wrong already cannot be lost
            effect = effects.mean((theirs - ours)[both], SPARED, tests, case.dependence)
            sign = f"is untouched by what hurts {other}"
            size = "Of the photos that both had right, it loses fewer by"
            examples, fate = both & (theirs > ours), f"only {other} loses"
        tested.append(effect)
        if not effect.is_shown:
            continue
        findings.append(
            Finding(
                "trained-on-other-photos",
                one.alteration.name,
                f"{name} seems to have been trained on photos {words}: it {sign}.",
                f"{case.reaction_words(one)} {size} {effect.at_least}.",
                "Look at a batch of its training photos, as the network gets them, for "
                f"{CAUSES.get(one.alteration.name, 'such a change')}. Train on photos like these.",
                max(-ours.mean(), min(behind, (theirs - ours).mean())),
                case.altered_bars,
                [one.alteration.title],
                one.examples(examples),
                f"Photos {words}, which {fate}",
            )
        )
    return Outcome(findings, effects.usual_reach(tested))


def _is_untouched(one: Reaction) -> bool:
    """A network that guesses is untouched by everything, so it must beat the commonest class."""
    ours, theirs = one.losses
    chance = np.unique([p.label or "" for p in one.photos], return_counts=True)[1].max() / len(ours)
    beats_chance = one.ours[1].mean() > chance + ABOVE_CHANCE * (1 - chance)
    return bool(ours.mean() < UNTOUCHED * theirs.mean() and beats_chance)


CHECK = Check(
    "Was it trained on other-looking photos?",
    f"It gains over {100 * GAIN:g} point by an alteration, or is spared a loss of {100 * SPARED:g}",
    _run,
)
