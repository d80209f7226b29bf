"""What leaves this machine names files, but none of the folders that hold them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kdviz.errors import KdvizError, without_folders
from kdviz.files.access import within
from kdviz.files.paths import ROOT, user_folder
from kdviz.networks.names import ModelName
from kdviz.study.manifest import Manifest


def for_others(message: object, folder: Path, manifest: Manifest | None) -> str:
    """Return a message about the study in `folder`, without the host's folders.

    These are known by value, from the study and from where kdviz keeps its files, so neither the
    message's wording nor a folder's name matters.
    """
    if not {"/", "\\"} & set(text := str(message)):
        return text
    places = [folder, ROOT, user_folder(), *(_places(folder, manifest) if manifest else ())]
    spellings = {own for place in places for own in (place.absolute(), place.resolve())}
    return without_folders(text, {above for one in spellings for above in (one, *one.parents)})


def _places(folder: Path, manifest: Manifest) -> Iterator[Path]:
    images = manifest.images
    spellings = [images.folder, *(images.added or ())] if images else []
    spellings += images.outputs_only or () if images else ()
    spellings += [images.training] if images and images.training else []
    for spec in manifest.networks.values():
        spellings += filter(None, (spec.checkpoints, *(spec.added or ())))
        with suppress(KdvizError):  # a name that is no path gives nothing away
            yield from filter(None, [ModelName.parse(spec.model, folder).path])
    for spelling in spellings:
        with suppress(KdvizError):
            yield within(folder, spelling)
