"""Altering the photo on screen, so that its maps and predictions follow."""

from functools import partial
from hashlib import sha256
from pathlib import Path

from kdviz.concepts import why_undefined
from kdviz.data.alterations import Cutout
from kdviz.data.editing import on_whole
from kdviz.data.photos import HeldPicture, Photo
from kdviz.findings.predictions import covered
from kdviz.study.altered import alterations_of, input_side
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui import widgets
from kdviz.ui.own_photos import Upload
from kdviz.ui.selected_photo import AlteredPhoto, Shown, StudyPhoto, Subject

AS_IT_IS = "As it is"
HELP = "Where the object is marked, you can also swap the background, or paint the object out."


def choose_alteration(study: Study, scope: Scope, subject: Subject) -> Shown:
    """Offer the alterations that this photo allows. A photo that is not here allows none."""
    if isinstance(subject, StudyPhoto):
        photo, cutout = subject.photo, study.foregrounds.cutouts([subject.photo]).get(subject.name)
    else:
        photo, cutout = _of_upload(subject)
    if not photo.is_there:
        return subject
    altered = alterations_of(study, covered(study, scope), photo, cutout)
    named = {alteration.title: own for alteration, own in altered.items()}
    titles = [AS_IT_IS, *named]
    title = widgets.select("Alter the photo", titles, "alter", widget=widgets.pills, help=HELP)
    return subject if title == AS_IT_IS else AlteredPhoto(subject, named[title], input_side(study))


def _of_upload(upload: Upload) -> tuple[Photo, Cutout | None]:
    """The upload as a photo, and its object."""
    view = None if upload.uncropped else upload.view
    held = HeldPicture(upload.noise_key, upload.whole)
    photo = Photo(upload.key, Path(), view=view, packed=held, digest=held.digest)
    if upload.mask is None or why_undefined(upload.cells):
        return photo, None
    identity = sha256(upload.mask.tobytes()).hexdigest()
    return photo, Cutout(photo, identity, partial(on_whole, upload.mask, view, upload.whole.size))
