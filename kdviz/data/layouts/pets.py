"""Oxford-IIIT Pet, with its trimaps."""

from pathlib import Path

from kdviz.data.classes import numbered
from kdviz.data.layouts.listing import Listing, Request, images_by_stem
from kdviz.data.layouts.lists import SplitLists
from kdviz.data.photos import Photo
from kdviz.data.regions import MaskFile
from kdviz.errors import KdvizError


def is_pets(folder: Path) -> bool:
    return (folder / "annotations" / "trimaps").is_dir()


def read(request: Request) -> Listing:
    """The breeds are in the order of the lists' numbers, which torchvision follows too."""
    if request.foreground == "box":
        raise KdvizError('The boxes of Oxford-IIIT Pet are of heads. Use foreground = "mask".')
    annotations = request.folder / "annotations"
    photos = images_by_stem(request.folder / "images")
    trimaps = images_by_stem(annotations / "trimaps")
    lists = SplitLists(annotations)
    listing = lists.listing(request)
    listed = [name for name, *_ in lists.lines(listing.split or "list")]
    # The dataset's own list leaves out a few of its photos.
    for name in dict.fromkeys(listed if listing.split else [*listed, *photos]):
        if name not in photos:
            listing.missing(name)
            continue
        region = MaskFile(trimaps[name], "trimap") if name in trimaps else None
        listing.photos.append(Photo(name, photos[name], _breed(name), region))
    lines = (line for one in ("list", *lists.splits.names) for line in lists.lines(one))
    ids = {_breed(name): int(rest[0]) for name, *rest in lines if rest and rest[0].isdecimal()}
    breeds = numbered([*ids, *(photo.label for photo in listing.photos)])
    listing.classes = tuple(sorted(breeds, key=lambda name: (name not in ids, ids.get(name, 0))))
    return listing


def _breed(name: str) -> str:
    return name.rpartition("_")[0]
