"""How well model-labelled foregrounds overlap a dataset's own masks.

    python benchmarks/foregrounds.py FOLDER

It exits with 1 if the mean IoU is below 0.75.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from kdviz.data.dataset import ImagesSpec, list_photos
from kdviz.measure.runner import ModelRunner

TARGET = 0.75

if __name__ == "__main__":
    runner, scores = ModelRunner(), []
    for photo in list_photos(ImagesSpec(folder=sys.argv[1], split="all"), Path()).photos:
        if (mask := photo.mask()) is not None:
            view = Image.fromarray(runner.foreground(photo.picture()))
            found = np.asarray(view.resize(mask.shape[::-1]))
            scores.append((mask & found).sum() / max(1, (mask | found).sum()))
    print(f"Mean IoU of {len(scores)} photos: {np.mean(scores):.3f}")
    print(f"Of every second photo, from the second on: {np.mean(scores[1::2]):.3f}")
    print(f"Below 0.5: {np.less(scores, 0.5).sum()}")
    sys.exit(int(np.mean(scores) < TARGET))
