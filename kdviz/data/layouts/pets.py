"""Oxford-IIIT Pet, with its trimaps."""

from pathlib import Path

from kdviz.data.layouts.listing import Listing, Request, images_by_stem
from kdviz.data.layouts.lists import rows, split_file
from kdviz.data.photos import Photo
from kdviz.data.regions import MaskFile
from kdviz.errors import KdvizError


def is_pets(folder: Path) -> bool:
    return (folder / "annotations" / "trimaps").is_dir()


def read(request: Request) -> Listing:
    if request.foreground == "box":
        raise KdvizError('The boxes of Oxford-IIIT Pet are of heads. Use foreground = "mask".')
    annotations = request.folder / "annotations"
    photos = images_by_stem(request.folder / "images")
    trimaps = images_by_stem(annotations / "trimaps")
    listing = Listing()
    lines = rows(split_file(annotations, request.split or "list"), 1)
    listed = [line.split()[0] for (line,) in lines]
    # The dataset's own list leaves out a few of its photos.
    for name in dict.fromkeys(listed if request.split else [*listed, *photos]):
        if name not in photos:
            listing.missing(name)
            continue
        region = MaskFile(trimaps[name], "trimap") if name in trimaps else None
        listing.photos.append(Photo(name, photos[name], name.rpartition("_")[0], region))
    return listing
