// The study that is packed into this file. A variant is the study for one scope.
let study;

async function unpacked(id) {
  const packed = await fetch(`data:application/gzip;base64,${document.getElementById(id).textContent}`);
  return new Response(packed.body.pipeThrough(new DecompressionStream("gzip"))).text();
}

async function loadStudy() {
  study = JSON.parse(await unpacked("packed-study"));
  for (const variant of study.variants) {
    variant.photos = study.photos[variant.planted ?? "None"];
    for (const one of variant.parts?.known.flatMap((part) => part.pictures) ?? []) one.picture = study.pictures[one.picture];
    for (const layer of variant.networks.flatMap((network) => network.layers)) {
      const bytes = await fetch(`data:application/octet-stream;base64,${layer.entropy}`);
      layer.entropy = new Float32Array(await bytes.arrayBuffer());
    }
  }
  for (const photos of Object.values(study.photos)) photos.forEach((photo, row) => (photo.row = row));
}

const named = (items, name) => items.find((item) => item.name === name);
const lastOf = (network) => network.epochs.length - 1;

// The stored map at the network's measured epoch number `at`, or null.
function mapOf(network, layer, photo, at) {
  const place = photo.row * network.epochs.length + at;
  const entropy = Array.from(layer.entropy.subarray(place * GRID * GRID, (place + 1) * GRID * GRID));
  if (!Number.isFinite(entropy[0])) return null;
  return { entropy, error: layer.errors[place], reached: !layer.unreached.includes(place) };
}

// The network's layer to show when `chosen` is, or undefined where none matches.
function matchingLayer(network, chosen) {
  const [, matches] = study.layers.find(([name]) => name === chosen) ?? [];
  return named(network.layers, new Map(matches).get(network.name));
}
