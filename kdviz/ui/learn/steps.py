"""The lesson's words. Each step says an idea and sets a task, for a reader new to the paper."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kdviz.entropy.result import AS_PUBLISHED
from kdviz.files.paths import DEMO, SHORTCUT
from kdviz.ui.learn import scenes


@dataclass(frozen=True)
class Step:
    """`photo` and `kind`, of map, are what it opens with. `widgets` are those of its sidebar."""

    title: str
    idea: str
    task: str
    show: Callable[[scenes.Scene], None]
    equation: str
    symbols: str
    widgets: tuple[str, ...] = ("photo", "grain", "b")
    photo: str | None = None
    kind: str | None = None
    study: Path = DEMO


STEPS = {
    "Noise": Step(
        "What does a network keep?",
        "This network names animals. On the way it reduces a photo to 128 numbers, its "
        "**feature**. We cut the photo into square **cells**, and add noise to some. If the "
        "feature moves, the network **keeps** what is there. If not, it **discards** it.",
        "Drag a box over the animal, and then one over the background.",
        scenes.noise,
        r"D(\sigma) = \mathbb{E}\,\lVert f(x + \sigma\varepsilon) - f(x) \rVert^2",
        "D is how far the feature f moves, squared. x is the photo, ε standard normal noise, and σ "
        "its strength in each cell.",
        widgets=("photo",),
        photo="horse",
        kind=AS_PUBLISHED,
    ),
    "A map": Step(
        "Let the noise grow wherever it can",
        "Every cell starts with the same weak noise σ. Step by step, σ grows where the feature "
        "does not mind, and is held back where it does. A cell's **entropy** is ln σ plus a "
        "constant, in units called **nats**. All the cells together make the **map**.",
        "Press Play. All cells start alike. The discarded ones turn dark, and the kept ones end "
        "brightest.",
        scenes.growth,
        r"\min_\sigma\; \frac{D(\sigma)}{\delta^2} - \kappa\,\overline{H}, \qquad "
        r"H_i = \ln \sigma_i + \tfrac12 \ln 2\pi e",
        "H is the entropy, δ² is D at the start, and κ weighs one against the other. It stops at a "
        "mean of −2.8 nats, so a map shows where information is kept, not how much.",
        widgets=("photo",),
        photo="horse",
        kind=AS_PUBLISHED,
    ),
    "Grain": Step(
        "Smooth backgrounds fool that map",
        "On a clear sky or a blurred lawn, even weak noise is a new texture, so those cells look "
        "kept. The remedy is **grain**: strong noise over the whole photo, before the map is "
        "measured. Grain is our addition. The paper's map, **as published**, has none.",
        "Choose other photos in the sidebar. Which map is brighter on the animal?",
        scenes.grain,
        r"D(\sigma) = \mathbb{E}\,\lVert f(x + g + \sigma\varepsilon) - f(x + g) \rVert^2",
        "g is the grain: normal noise of half the photo's own contrast, new for each sample.",
        widgets=("photo",),
        photo="kingfisher",
    ),
    "Concepts": Step(
        "Count what stands out",
        "A cell whose entropy is far below the background's average is a **concept**: a part of "
        "the photo that the network relies on. The threshold **b** says how far. From here on "
        "the maps are with grain, unless you switch it off.",
        "Drag b, under the pictures. Which concepts last longest?",
        scenes.threshold,
        r"\text{cell } i \text{ is a concept} \iff \bar H - H_i > b",
        "H̄ is the mean entropy of the background's cells, and b the threshold in nats.",
        widgets=("photo", "grain"),
    ),
    "The object": Step(
        "Hypothesis 1: a student learns more of the object",
        "In **distillation**, a small **student** learns to copy the feature of a larger "
        "**teacher**. The **baseline** is the same small network, taught by the animals' names "
        "alone. The paper expects the student to have more of its concepts on the animal.",
        "Choose other photos in the sidebar. Does the student lead on each?",
        scenes.on_object,
        r"\lambda = \frac{N_\text{fg}}{N_\text{fg} + N_\text{bg}}",
        "N_fg and N_bg count the concepts on the object and off it. λ is averaged over photos.",
    ),
    "Together": Step(
        "Hypothesis 2: it learns them together",
        "Training changes a network's weights. The **weight distance** is how far they have "
        "travelled, and a photo's **peak** is where it has most concepts on the animal. If a "
        "teacher shows them all at once, a student's peaks come early, and alike on all photos.",
        "Move b in the sidebar. Do the peaks stay where they are?",
        scenes.together,
        r"d_m = \sum_{k=1}^{m} \frac{\lVert w_k - w_{k-1} \rVert}{\lVert w_0 \rVert}, \qquad "
        r"D_\text{mean} = \mathbb{E}\, d_{\hat m}, \qquad "
        r"D_\text{std} = \operatorname{Var}\, d_{\hat m}",
        "d is the weight distance, and w the weights after k passes through the training photos. "
        "m̂ is the pass at which a photo peaks.",
        widgets=("grain", "b"),
    ),
    "Detours": Step(
        "Hypothesis 3: it takes fewer detours",
        "An **epoch** is one pass through the training photos. A concept that is tried in one "
        "epoch and dropped later is a **detour**. Of the concepts tried on the animal, **ρ** is "
        "the share still held: 1 means no detour.",
        "Click a crossed cell, press Play, and watch it come and go.",
        scenes.detours,
        r"\rho = \frac{|S_M|}{|S_1 \cup \dots \cup S_M|}",
        "S_j is the set of concepts on the object at epoch j, and M the last epoch.",
    ),
    "The cheat": Step(
        "Catch a network that cheats",
        "Here a new **student** and **baseline** trained on photos with a **tag**: a corner whose "
        "colour gives the animal away. The **teacher** learned without tags. The student named "
        "**shuffled** saw tags of random colours.",
        "Swap the tag, and then remove it. Whose answer changes, and where are its concepts?",
        scenes.cheat,
        r"\min_S\; \mathbb{E}\,\lVert f_T(x) - f_S(x) \rVert^2",
        "A student S copies the feature of its teacher T. Where the tag gives the class away, it "
        "also predicts much of that feature, so even a student can come to rely on it.",
        widgets=("photo", "b"),
        study=SHORTCUT,
    ),
    "Parts": Step(
        "Find the cheat without being told of it",
        "Another network sorts the cells of all the photos into **parts** that look alike, with no "
        "label. A network's **keep** of a part is how much brighter its map is there than on "
        "average. Parts are our addition. They were found first, and named afterwards.",
        "Take the tag away. What does the student rely on then?",
        scenes.parts,
        r"\text{keep}(P) = \overline{H} - \frac{1}{|P|} \sum_{i \in P} H_i",
        "P is the set of a part's cells in one photo, H a cell's entropy, and H̄ here the mean over "
        "the whole map. The keep is averaged over the photos that have the part.",
        widgets=(),
        study=SHORTCUT,
    ),
}
