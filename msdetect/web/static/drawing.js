// Drawing a boundary, or the four corners of a plot grid.

import { post } from "./api.js";
import { $, action, numberIn } from "./dom.js";
import { map, place, showLayers } from "./map.js";
import { refreshProject, state, watch } from "./state.js";
import { say } from "./words.js";

const STYLE = { color: "white", weight: 2, fillOpacity: 0.15, interactive: false };
const sketch = L.layerGroup().addTo(map);
let kind = null; // "boundary" or "plots" while one is being drawn.
let corners = [];

function begin(newKind) {
  [kind, corners] = [newKind, []];
  render();
  if (kind) $("drawing").scrollIntoView({ block: "nearest" });
}

async function save() {
  const drawn = kind;
  const grid = { rows: numberIn("grid-rows"), columns: numberIn("grid-columns"), alley: numberIn("grid-alley") ?? 0 };
  const layout = drawn === "plots" ? { ...grid, serpentine: $("grid-serpentine").checked } : {};
  const { shapes } = await post(`shapes/${drawn}`, { ...state.scene.key, corners, ...layout });
  await refreshProject();
  $(drawn).value = shapes;
  begin(null);
  showLayers();
}

function render() {
  if (state.tab !== "count") [kind, corners] = [null, []];
  $("map").classList.toggle("picking", Boolean(kind) || state.tab === "correct");
  $("drawing").hidden = !kind;
  sketch.clearLayers();
  if (!kind) return;
  $("drawing-hint").textContent = say(`draw.${kind}`);
  $("grid-options").hidden = kind !== "plots";
  $("alley-label").textContent = say(state.scene.pixel_metres ? "grid.alley-m" : "grid.alley-px");
  $("drawing-save").disabled = corners.length < (kind === "plots" ? 4 : 3);
  $("drawing-undo").disabled = !corners.length;
  const points = corners.map((corner) => place(...corner));
  sketch.addLayer(L.polygon(points, STYLE));
  for (const point of points) sketch.addLayer(L.circleMarker(point, { ...STYLE, radius: 5, fillOpacity: 1 }));
}

map.on("click", ({ latlng }) => {
  if (!kind || (kind === "plots" && corners.length === 4)) return;
  corners.push([latlng.lng, latlng.lat]);
  render();
});
$("draw-boundary").onclick = () => begin("boundary");
$("draw-plots").onclick = () => begin("plots");
$("drawing-cancel").onclick = () => begin(null);
$("drawing-undo").onclick = () => corners.pop() && render();
$("drawing").onsubmit = action(save);
watch(["tab"], render);
