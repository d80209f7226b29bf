"""It is overconfident: its confidence exceeds its accuracy, by more than its reference's does."""

from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import LABELS, Case
from kdviz.findings.diagnosis.finding import INDIRECT, Check, Finding, Outcome

SIZE = 0.05


def _run(case: Case) -> Outcome:
    answers, (name, other) = case.answers, case.names
    if case.features or any(map(case.study.results.is_multi_label, (case.network, case.reference))):
        return Outcome(lacks="networks that choose one class")
    if not answers.judged.any():
        return Outcome(lacks=LABELS)
    sure = [own.probability[answers.rows[answers.judged], 0] for own in case.predictions]
    ours, theirs = (own - right for own, right in zip(sure, answers.right, strict=True))
    is_both = theirs.mean() > 0  # a timid reference does not make the network overconfident
    effect = effects.mean(ours - theirs if is_both else ours, SIZE, 1)
    if not effect.is_shown:
        return Outcome(reach=effect.reach)
    confidence, accuracy = ((float(a.mean()), float(b.mean())) for a, b in (sure, answers.right))
    finding = Finding(
        "overconfident",
        None,
        f"{name} is surer than it has reason to be.",
        f"It is {confidence[0]:.0%} sure on average and right on {accuracy[0]:.0%}, where {other} "
        f"is {confidence[1]:.0%} sure and right on {accuracy[1]:.0%}. Its excess"
        f"{f' over that of {other}' * bool(is_both)} is {effect.at_least}.",
        "Give the teacher's soft targets more weight than the labels, or stop earlier. Without "
        "training again, divide its logits by a temperature fitted on held-out photos.",
        INDIRECT * effect.estimate,
        case.bars(
            "Confidence beside accuracy",
            [("How sure", *confidence), ("How often right", *accuracy)],
        ),
        examples=case.examples(answers.judged & (answers.ours != answers.truth)),
        shown="Its surest mistakes",
    )
    return Outcome([finding], effect.reach)


CHECK = Check(
    "Is it overconfident?",
    f"Its confidence exceeds its accuracy by over {100 * SIZE:g} points more",
    _run,
)
