"""The diagnosis of a network: every check, and the findings from the gravest down."""

from collections.abc import Iterator
from dataclasses import dataclass

from kdviz.findings.diagnosis import (
    background,
    calibration,
    classes,
    confusions,
    distillation,
    fit,
    fragility,
    other_photos,
    parts,
    teacher,
    wrong_input,
)
from kdviz.findings.diagnosis.case import Case, Readings
from kdviz.findings.diagnosis.finding import Check, Finding, Outcome
from kdviz.study.networks import Network
from kdviz.study.pairing import teacher_of
from kdviz.study.study import Study

CHECKS = (
    classes.CHECK,
    confusions.CHECK,
    wrong_input.CHECK,
    other_photos.CHECK,
    fragility.CHECK,
    background.CHECK,
    parts.CHECK,
    distillation.CHECK,
    teacher.CHECK,
    fit.CHECK,
    calibration.CHECK,
)
ROLE_ORDER = {"student": 0, "other": 1, "baseline": 2, "teacher": 3}  # of the networks to judge


@dataclass(frozen=True, eq=False)
class Diagnosis:
    case: Case
    outcomes: dict[Check, Outcome]

    @property
    def findings(self) -> list[Finding]:
        every = (finding for outcome in self.outcomes.values() for finding in outcome.findings)
        return sorted(every, key=lambda finding: -finding.gravity)

    def rows(self) -> Iterator[dict[str, object]]:
        """The rows of the report's `diagnosis`."""
        for one in self.findings:
            yield {
                "network": self.case.network.name,
                "finding": one.kind,
                "subject": one.subject,
                "evidence": one.evidence,
                "remedy": one.remedy,
                "sentence": one.sentence,
                "reference": self.case.reference.name,
                "gravity": float(one.gravity),
            }


def diagnose(readings: Readings, network: Network, reference: Network) -> Diagnosis:
    case = Case(readings, network, reference)
    return Diagnosis(case, {check: check.run(case) for check in CHECKS})


def candidates(study: Study) -> list[Network]:
    """The networks that can be judged: students first, and teachers last."""
    every = sorted(study.networks.values(), key=lambda network: ROLE_ORDER[network.spec.role])
    return every if every[1:] else []


def references(study: Study, network: Network) -> list[Network]:
    """What a network can be judged against: its teacher first, or else another's."""
    own = teacher_of(study.manifest, network.name)
    others = (other for other in study.networks.values() if other is not network)
    return sorted(others, key=lambda other: (other.name != own, other.spec.role != "teacher"))


def diagnose_students(readings: Readings) -> list[Diagnosis]:
    """Each student against its teacher. A network with no role is set against the only teacher."""
    networks, manifest = readings.study.networks, readings.study.manifest
    teachers = [name for name, network in networks.items() if network.spec.role == "teacher"]

    def teacher(network: Network) -> str | None:
        if network.spec.role == "other":
            return teachers[0] if len(teachers) == 1 else None
        return teacher_of(manifest, network.name) if network.spec.role == "student" else None

    pairs = ((one, networks.get(teacher(one) or "")) for one in networks.values())
    return [diagnose(readings, network, own) for network, own in pairs if own]
