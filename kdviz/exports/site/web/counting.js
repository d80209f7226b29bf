// Counting in the browser, where b moves. It follows concepts.py and findings/history.py, and a
// test holds the two equal. Sums of stored float32 entropies are exact, whatever their order.

// H̄ − H for each cell, with H̄ the background's mean. A cell is a concept where this is above b.
function depthOf(entropy, foreground) {
  const background = entropy.filter((_, cell) => !foreground[cell]);
  const mean = background.reduce((sum, value) => sum + value) / background.length;
  return entropy.map((value) => mean - value);
}

function countConcepts(entropy, foreground, b) {
  const { on, off } = conceptsAt(depthOf(entropy, foreground), foreground, b);
  const [nFg, nBg] = [on, off].map(tally);
  return { on, off, nFg, nBg, ratio: nFg + nBg ? nFg / (nFg + nBg) : null };
}

// One photo through training, from its map at each of `epochs`. As in ρ, epoch 0 does not count.
// Each step has the counts, ρ so far, and the cells on the object that were tried and are dropped.
// `first` is, for each cell, the epoch at which it was first learned.
function historyOf(maps, epochs, foreground, b) {
  const first = foreground.map(() => null);
  const steps = maps.map((entropy, at) => {
    const counts = countConcepts(entropy, foreground, b);
    counts.on.forEach((held, cell) => held && epochs[at] > 0 && (first[cell] ??= epochs[at]));
    const tried = first.map((epoch) => epoch !== null);
    const dropped = tried.map((yes, cell) => yes && !counts.on[cell]);
    return { ...counts, dropped, rho: tally(tried) ? counts.nFg / tally(tried) : null };
  });
  return { steps, first };
}
