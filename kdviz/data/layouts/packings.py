"""What packed datasets share, and the dataset factory to show for one that kdviz does not read."""

import re
from itertools import islice
from pathlib import Path
from textwrap import indent

from kdviz.data.layouts.listing import walk
from kdviz.errors import KdvizError

FACTORY_ADVICE = "A dataset factory reads any packing: --images FILE.py:NAME."
LOOKED_AT = 1000  # files of a folder
# A pattern of file names, what they are, and a factory's module and body. FILE is the file's path.
PACKINGS = (
    (
        r"(t10k|test).*idx3.ubyte\.gz$",
        "MNIST's idx format",
        "gzip, numpy",
        "images = numpy.frombuffer(gzip.open(FILE).read(), 'uint8', offset=16)\n"
        "labels = numpy.frombuffer(gzip.open(LABELS).read(), 'uint8', offset=8)\n"
        "return list(zip(images.reshape(-1, 28, 28), labels))",
    ),
    (
        r"(t10k|test).*idx3.ubyte$",
        "MNIST's idx format",
        "numpy",
        "images = numpy.fromfile(FILE, 'uint8', offset=16)\n"
        "labels = numpy.fromfile(LABELS, 'uint8', offset=8)\n"
        "return list(zip(images.reshape(-1, 28, 28), labels))",
    ),
    (
        r"\.npz$",
        "NumPy's npz format",
        "numpy",
        "arrays = numpy.load(FILE)\nreturn list(zip(arrays['test_images'], arrays['test_labels']))",
    ),
    (
        r"\d\.tar$",
        "WebDataset's format",
        "glob, webdataset",
        "shards = webdataset.WebDataset(sorted(glob.glob(SHARDS)), shardshuffle=False)\n"
        "return shards.decode('pil').to_tuple('jpg;jpeg;png', 'cls')",
    ),
    (
        r"\.(mdb|lmdb|h5|hdf5|npy|mat|tfrecords?|arrow|rec|beton|pkl)(-\d+-of-\d+)?$|ubyte",
        "a packed format",
        "my_training_code",
        "return my_training_code.MyDataset(FOLDER, transform=None)",
    ),
)
ARCHIVE = r"\.(zip|tar|tgz|gz|7z|rar)$"


class UndecodableError(KdvizError):
    """A photo's bytes are those that were planned for, and are no picture that kdviz reads."""


def packing_refusal(place: Path) -> KdvizError | None:
    """The refusal for a file or a folder that holds its photos in a packing of another kind."""
    files = [place] if place.is_file() else list(islice(walk(place), LOOKED_AT))
    for pattern, kind, modules, body in PACKINGS:
        for file in (file.absolute() for file in files if re.search(pattern, file.name.lower())):
            paths = {
                "FILE": file,
                "LABELS": file.with_name(re.sub("images(.)idx3", r"labels\1idx1", file.name)),
                "SHARDS": file.with_name(re.sub(r"\d+(?=\.tar$)", "*", file.name)),
                "FOLDER": file.parent,
            }
            code = re.sub("|".join(paths), lambda word, to=paths: repr(str(to[word[0]])), body)  # type: ignore[misc]
            return KdvizError(
                f"{file.name} is in {kind}, which a dataset factory reads. Save this as photos.py, "
                f"adapt it to your held-out photos, and give --images photos.py:held_out\n\n"
                f"import {modules}\n\ndef held_out():\n{indent(code, '    ')}"
            )
    for file in (file for file in files if re.search(ARCHIVE, file.name.lower())):
        return KdvizError(f"{file} is an archive. Unpack it, and name the folder. {FACTORY_ADVICE}")
    return None


def stamp(path: Path) -> tuple[int, int]:
    """A file's size and time of change, by which what was read from it is kept."""
    try:
        stat = path.stat()
    except OSError as error:
        raise KdvizError(f"Cannot read {path}: {error.strerror}.") from None
    return stat.st_size, stat.st_mtime_ns
