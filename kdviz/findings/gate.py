"""May a candidate network ship in place of a reference? Their newest checkpoints are judged."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, Problem, plural, some
from kdviz.files.access import within
from kdviz.files.digests import DIGITS, sha256
from kdviz.findings import margins
from kdviz.findings.margins import ClassVerdict, GateVerdict, Tally
from kdviz.findings.neighbours import ACCURACY_DEPENDENCE, Features, feature_layers
from kdviz.findings.predictions import Predictions, read_predictions
from kdviz.grid import Cells
from kdviz.networks.shards import shards
from kdviz.study.networks import Checkpoint, Network, weights_key
from kdviz.study.privacy import for_others
from kdviz.study.study import Study


@dataclass(frozen=True)
class Judged:
    """This says which of a network's checkpoints was judged.

    file: its name within the run's folder. A network that comes with its weights has none.
    digest: the file's SHA-256. For several shards it is that of their digests, a line for each.
    """

    network: str
    file: str | None
    epoch: int | None
    unit: str
    digest: str | None


@dataclass(frozen=True)
class Check:
    """This sets the candidate against the reference on all photos, or on the class `label`.

    lost, gained: the photos that only the reference gets right, and only the candidate.
    drop: the reference's accuracy minus the candidate's, with the bounds that decide the verdict.
    p: the chance of so large a drop, if the true one were just the margin.
    """

    label: str | None
    photos: int
    reference_accuracy: float
    candidate_accuracy: float
    lost: int
    gained: int
    drop: float
    drop_low: float
    drop_high: float
    p: float
    verdict: ClassVerdict


@dataclass(frozen=True)
class Gate:
    """This is the gate's result, with the classes from the largest drop down.

    gaps: evidence that is missing, and without which there can be no pass.
    problems: whatever else was left out, or counted as wrong.
    measure: "neighbour_accuracy" where either network has no classes.
    """

    verdict: GateVerdict
    candidate: Judged
    reference: Judged
    margin: float
    class_margin: float
    overall: Check
    classes: list[Check]
    gaps: list[Problem]
    problems: list[Problem]
    measure: str = "accuracy"


def gate(study: Study, candidate: str, reference: str, margin: float, class_margin: float) -> Gate:
    """Judge on the photos whose class the reference knows, or raise where that cannot be done."""
    if not (0 <= margin < 1 and 0 <= class_margin < 1):
        raise KdvizError("A margin is a share of the photos, from 0 to below 1, such as 0.02.")
    if candidate == reference:
        raise KdvizError(f"{candidate} is both the candidate and the reference. Name two networks.")
    newest = [(n, _newest(n)) for n in map(study.network, (candidate, reference))]
    judged = [_identified(study, *one) for one in newest]
    everything = study.scope().all_photos
    if not (photos := [photo for photo in everything if photo.label]):
        raise KdvizError("The gate needs photos with classes, such as a subfolder for each class.")
    ours, theirs = (_predictions(study, *one, photos) for one in newest)
    measure, dependence = "accuracy", 1.0
    if layers := feature_layers(study, (newest[0][0], newest[1][0]), (ours, theirs)):
        measure, dependence = "neighbour_accuracy", ACCURACY_DEPENDENCE
        ours, theirs = _by_neighbours(study, newest, layers, photos)
    else:
        _require_classes(candidate, ours)
        _require_classes(reference, theirs)

    def tally(rows: Cells | list[int]) -> Tally:
        return _tally(right[rows], dependence)

    known, read = theirs.truth >= 0, (ours.output[:, 0] >= 0) & (theirs.output[:, 0] >= 0)
    right = np.concatenate([theirs.right, ours.right], axis=1) == 1
    overall = _check(None, right[known & read], margin, 1, dependence)
    by_class = _by_class(photos, known & read)
    classes = [
        _check(c, right[rows], class_margin, len(by_class), dependence)
        for c, rows in by_class.items()
    ]
    tallies = [tally(rows) for rows in by_class.values()]
    verdict = margins.verdict(tallies, margin, class_margin)

    gaps: list[Problem] = []
    problems = [*_lacking(candidate, ours, known)]
    for one in everything.problems:
        problems.append(replace(one, sentence=for_others(one, study.folder, study.manifest)))
    if unclassed := [photo.name for photo in everything if not photo.label]:
        sentence = f"Photos of no class are left out: {some(unclassed, 3)}."
        problems.append(Problem("left out", "photo", unclassed[0], sentence))
    if unread := [photo.name for photo in compress(photos, known & ~read)]:
        right[~read] = True, False
        at_worst = [tally(rows) for rows in _by_class(photos, known).values()]
        sentence = f"Photos that cannot be read are left out: {some(unread, 3)}."
        matter = verdict == "pass" and margins.verdict(at_worst, margin, class_margin) != "pass"
        if matter:
            sentence += " If they were lost, this would not pass. Mend them, or take them out."
        (gaps if matter else problems).append(Problem("unreadable", "photo", unread[0], sentence))
    for problem, could_hide_a_loss in _alone(theirs) if layers else _unmatched(reference, theirs):
        (gaps if could_hide_a_loss else problems).append(problem)

    classes.sort(key=lambda one: -one.drop)
    verdict = "undecided" if gaps and verdict == "pass" else verdict
    return Gate(
        verdict,
        judged[0],
        judged[1],
        margin,
        class_margin,
        overall,
        classes,
        gaps,
        problems,
        measure,
    )


def _newest(network: Network) -> Checkpoint:
    if isinstance(checkpoint := network.judged(), Problem):
        raise KdvizError(
            f"{checkpoint} The gate judges a run's newest checkpoint. To judge another, name that "
            "file as `checkpoints` in study.toml."
        )
    return checkpoint


def _identified(study: Study, network: Network, checkpoint: Checkpoint) -> Judged:
    """Read the file again, since a study goes by a file's size and time until those change."""
    if (path := checkpoint.path) is None:
        return Judged(network.name, None, None, network.unit, None)
    digests = [sha256(shard) for shard in shards(path)]
    if weights_key([one[:DIGITS] for one in digests], network.spec.part) != checkpoint.weights:
        raise KdvizError(
            f"{network.name}: {path} has changed since it was measured, though its size and time "
            "have not. Give it a new time, as `touch` does, and run `kdviz measure --no-maps`."
        )
    lines = "".join(f"{one}\n" for one in digests).encode()
    digest = hashlib.sha256(lines).hexdigest() if digests[1:] else digests[0]
    run = within(study.folder, network.spec.checkpoints or path.name)
    file = path.relative_to(run).as_posix() if run in path.parents else path.name
    return Judged(network.name, file, checkpoint.epoch, network.unit, digest)


def _predictions(
    study: Study, network: Network, checkpoint: Checkpoint, photos: Sequence[Photo]
) -> Predictions:
    """Read a checkpoint's predictions, which only an unreadable photo may lack."""
    name = f"{network.name} ({checkpoint.path.name})" if checkpoint.path else network.name
    one, unreadable = (
        read_predictions(study, network, photos, [checkpoint]),
        study.results.unreadable(),
    )
    if broken := list(compress(one.photos, one.not_finite[:, 0])):
        raise KdvizError(
            f"The outputs of {name} are not finite on {len(broken):,} of "
            f"{plural(len(photos), 'photo')}: "
            f"{some(broken, 3)}. Check its weights, its running statistics and its input."
        )
    lacking = compress(photos, one.output[:, 0] < 0)
    if missing := sum(photo.whole_key not in unreadable for photo in lacking):
        raise KdvizError(
            f"{name} has no outputs on {missing:,} of {plural(len(photos), 'photo')}. "
            "Run `kdviz measure --no-maps`."
        )
    if (one.output < 0).all():
        raise KdvizError(f"No photo with a class can be read. {unreadable[photos[0].whole_key]}")
    return one


def _require_classes(name: str, one: Predictions) -> None:
    if one.disputed:
        raise KdvizError(one.disputed.sentence)
    if (one.truth[one.output[:, 0] >= 0] < 0).all():
        raise KdvizError(
            f"No photo's class is among the names of the outputs of {name}. "
            "List those names as `classes` in study.toml."
        )


def _by_neighbours(
    study: Study,
    newest: Sequence[tuple[Network, Checkpoint]],
    layers: tuple[str, str],
    photos: Sequence[Photo],
) -> list[Predictions]:
    """Let each network take a photo for the class of its nearest other photo."""
    unreadable, features = study.results.unreadable(), []
    readable = np.array([photo.whole_key not in unreadable for photo in photos])
    for (network, checkpoint), layer in zip(newest, layers, strict=True):
        if not layer:
            raise KdvizError(
                f"{network.name} is exported and gives class scores alone, so it has no feature "
                "to set against a network with no classes. Judge it against its float model."
            )
        features.append(own := Features(study.results, network, checkpoint, layer, photos))
        if broken := [photo.name for photo in compress(photos, own.not_finite)]:
            raise KdvizError(
                f"The feature of {network.name} is not finite on {plural(len(broken), 'photo')}: "
                f"{some(broken, 3)}. Check its weights, its running statistics and its input."
            )
        if missing := int((readable & ~own.usable).sum()):
            raise KdvizError(
                f"{network.name} has no feature of {missing:,} of {plural(len(photos), 'photo')}. "
                "Run `kdviz measure --no-maps`."
            )
    predictions = [own.predictions(readable) for own in features]
    if len(set(predictions[0].truth[readable].tolist()) - {-1}) < 2:
        raise KdvizError("Nearest neighbours need two classes or more, with two photos each.")
    return predictions


def _alone(one: Predictions) -> Iterator[tuple[Problem, bool]]:
    if names := list(compress(one.photos, one.truth < 0)):
        sentence = f"Photos that are alone in their class are left out: {some(names, 3)}."
        yield Problem("left out", "photo", names[0], sentence), False


def _by_class(photos: Sequence[Photo], chosen: Cells) -> dict[str | None, list[int]]:
    rows = defaultdict(list)
    for row in np.flatnonzero(chosen).tolist():
        rows[photos[row].label].append(row)
    return rows


def _tally(right: Cells, dependence: float) -> Tally:
    """`right` is photos × 2: whether the reference gets each right, and the candidate."""
    reference, candidate = right.T
    lost, gained = int((reference > candidate).sum()), int((candidate > reference).sum())
    return Tally(len(right), lost, gained, dependence)


def _check(
    label: str | None, right: Cells, margin: float, classes: int, dependence: float
) -> Check:
    tally = _tally(right, dependence)
    return Check(
        label,
        tally.photos,
        float(right[:, 0].mean()),
        float(right[:, 1].mean()),
        tally.lost,
        tally.gained,
        tally.drop,
        margins.lower_bound(tally, margins.class_level(classes)),
        margins.upper_bound(tally),
        margins.chance_of_as_much(tally, margin),
        margins.class_verdict(tally, margin, classes)
        if label
        else margins.overall_verdict(tally, margin),
    )


def _lacking(candidate: str, ours: Predictions, known: Cells) -> Iterator[Problem]:
    if labels := dict.fromkeys(compress(ours.labels, known & (ours.truth < 0))):
        sentence = f"{candidate} has no output for {some(labels)}, so those photos count as wrong."
        yield Problem("unmatched", "network", candidate, sentence)


def _unmatched(reference: str, theirs: Predictions) -> Iterator[tuple[Problem, bool]]:
    """Name the classes that only the photos or only the reference have, and whether that matters.

    Where there are both, one may be the other under another name, and the candidate may lack it.
    """
    names = theirs.classes or ()
    seen = {names[output] for output in set(theirs.truth.tolist()) - {-1}}
    unseen = [name for name in dict.fromkeys(names) if name not in seen]
    if unseen:
        sentence = f"No photo tests these classes of {reference}: {some(unseen)}."
        yield Problem("unmatched", "network", reference, sentence), False
    if labels := list(compress(theirs.labels, theirs.truth < 0)):
        sentence = (
            f"{reference} has no output for {some(dict.fromkeys(labels))}, so "
            f"{plural(len(labels), 'photo is', 'photos are')} not judged."
        )
        if unseen:
            sentence += (
                " If it has that under another name, correct `classes` in study.toml. "
                "If not, list the classes to judge as `images.labels`."
            )
        yield Problem("unmatched", "network", reference, sentence), bool(unseen)
