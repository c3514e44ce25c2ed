// The map's tiles: a view of the scene, and the layers of its count and report.

import { address, get } from "./api.js";
import { $, checkbox, element, fillSelect, showError } from "./dom.js";
import { keep } from "./field.js";
import { ZOOMS, frame, map } from "./map.js";
import { sceneKey, state, watch } from "./state.js";
import { number, say, sayOr } from "./words.js";

// From the bottom up, with the report's file that holds each.
const OF_REPORT = {
  rows: "rows",
  zones: "zones",
  uncertain: "uncertain",
  gaps: "replant",
  lost: "lost",
  plots: "plots",
};
const LAYERS = ["density", "rows", "zones", "plants", "uncertain", "gaps", "lost", "plots"];
const OFF_AT_FIRST = ["density", "rows", "zones"];
const shown = new Map();
let scaleOf = null;

const isTicked = (layer) => state.page[`layer-${layer}`] ?? (!OFF_AT_FIRST.includes(layer) || !state.result.has_plants);
const view = () => (state.scene.views.includes(state.page.view) ? state.page.view : state.scene.views[0]);

/** Plants that are being corrected, and plots that are being laid out, are drawn by those screens. */
function availableLayers() {
  const { result, tab, patch } = state;
  if (!result || patch || tab === "plots") return [];
  const has = (layer) => {
    if (layer in OF_REPORT) return result.files.includes(`${result.report}/${OF_REPORT[layer]}.gpkg`);
    return layer === "density" || (result.has_plants && !state.arePlantsDrawn);
  };
  return LAYERS.filter(has);
}

function wantedTiles() {
  const { scene, result, settings } = state;
  if (!scene?.ready) return [];
  const tiles = (path, query) => address(`${path}/{z}/{x}/{y}`, query);
  const layers = availableLayers()
    .filter(isTicked)
    .concat(result?.trial ? "covered" : []);
  const query = (layer) =>
    layer in OF_REPORT ? { report: result.report, version: result.report_version } : { version: result.version };
  return [
    tiles("tiles", { ...sceneKey(), view: view(), version: scene.version }),
    ...layers.map((layer) => tiles(`layers/${layer}`, { result: result.result, ...query(layer) })),
    ...(settings.boundary ? [tiles("layers/shapes", { ...sceneKey(), shapes: settings.boundary })] : []),
  ];
}

function showTiles() {
  const wanted = wantedTiles();
  for (const [url, layer] of shown) {
    if (!wanted.includes(url)) shown.delete(url) && layer.remove();
  }
  wanted.forEach((url, level) => {
    if (!shown.has(url)) {
      const bounds = frame([0, 0, state.scene.width, state.scene.height]);
      const native = level ? {} : { maxNativeZoom: 0, className: "scene" };
      shown.set(url, L.tileLayer(url, { ...ZOOMS, ...native, bounds, updateWhenZooming: false }).addTo(map));
    }
    shown.get(url).setZIndex(level);
  });
}

async function showScale() {
  const asked = (scaleOf = state.scene.version + view());
  const scale = await get("scale", { ...sceneKey(), view: view() });
  if (asked !== scaleOf) return;
  $("scale").hidden = !scale;
  if (!scale) return;
  const [low, colours, high] = $("scale").children;
  colours.style.background = `linear-gradient(90deg, ${scale.colours.map((rgb) => `rgb(${rgb})`)})`;
  [low.textContent, high.textContent] = [number(scale.low, 2), number(scale.high, 2)];
}

function layerSwitch(layer) {
  const onchange = ({ target }) => keep({ [target.id]: target.checked });
  const label = checkbox(say(`layer.${layer}`), { id: `layer-${layer}`, checked: isTicked(layer), onchange });
  label.append(element("i", { className: `swatch ${layer}` }));
  return label;
}

function renderView() {
  const { scene } = state;
  $("map-tools").hidden = !scene?.ready;
  showTiles();
  if (!scene?.ready) return;
  fillSelect(
    $("view"),
    scene.views.map((view) => [view, sayOr(`view.${view}`, view)]),
    view(),
  );
  $("view").ariaLabel = say("map.view");
  if (scaleOf !== scene.version + view()) showScale().catch(showError);
}

$("view").onchange = ({ target }) => keep({ view: target.value });
watch(["scene", "result", "tab", "patch", "settings", "page", "arePlantsDrawn"], renderView);
watch(["name", "result", "tab", "patch", "arePlantsDrawn"], () =>
  $("layers").replaceChildren(...availableLayers().reverse().map(layerSwitch)),
);
