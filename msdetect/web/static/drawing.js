// Drawing a boundary, or the four corners of a plot grid.

import { post } from "./api.js";
import { $, action, numberIn } from "./dom.js";
import { keep, setSettings } from "./field.js";
import { map, place } from "./map.js";
import { plotLayout, showDraft } from "./plots.js";
import { refreshProject, sceneKey, state, watch } from "./state.js";

const STYLE = { color: "white", weight: 2, fillOpacity: 0.15, interactive: false };
const KINDS = { count: "boundary", plots: "plots" }; // What is drawn on each tab.
const sketch = L.layerGroup().addTo(map);

/** The corners so far, or nothing unless that is being drawn. */
const cornersOf = (kind) => state.page[`corners-${kind}`];
const setCorners = (kind, corners) => keep({ [`corners-${kind}`]: corners });

async function save(kind) {
  const layout = kind === "plots" ? { ...plotLayout(), alley: numberIn("plots-alley") ?? 0 } : {};
  const { shapes } = await post(`shapes/${kind}`, { ...sceneKey(), corners: cornersOf(kind), ...layout });
  await refreshProject();
  setCorners(kind, null);
  await (kind === "plots" ? showDraft(shapes) : setSettings({ boundary: shapes }));
}

function render() {
  const kind = KINDS[state.tab];
  const corners = state.scene && kind && cornersOf(kind);
  $("map").classList.toggle("picking", Boolean(corners) || state.tab === "correct");
  sketch.clearLayers();
  if (!kind) return;
  $(`${kind}-drawing`).hidden = !corners;
  if (!corners) return;
  const hasSize = kind !== "plots" || (numberIn("plots-rows") && numberIn("plots-columns"));
  $(`${kind}-save`).disabled = corners.length < (kind === "plots" ? 4 : 3) || !hasSize;
  $(`${kind}-undo`).disabled = !corners.length;
  const points = corners.map((corner) => place(...corner));
  if (points.length) sketch.addLayer(L.polygon(points, STYLE));
  for (const point of points) sketch.addLayer(L.circleMarker(point, { ...STYLE, radius: 5, fillOpacity: 1 }));
}

map.on("click", ({ latlng }) => {
  const kind = KINDS[state.tab];
  const corners = kind && cornersOf(kind);
  if (corners && !(kind === "plots" && corners.length === 4)) setCorners(kind, [...corners, [latlng.lng, latlng.lat]]);
});
for (const kind of Object.values(KINDS)) {
  $(`draw-${kind}`).onclick = () => {
    setCorners(kind, []);
    $(`${kind}-drawing`).scrollIntoView({ block: "nearest" });
  };
  $(`${kind}-cancel`).onclick = () => setCorners(kind, null);
  $(`${kind}-undo`).onclick = () => setCorners(kind, cornersOf(kind).slice(0, -1));
  $(`${kind}-save`).onclick = action(() => save(kind));
}
watch(["tab", "page", "scene"], render);
