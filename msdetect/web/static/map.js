// The map, in the scene's own pixels: x is Leaflet's longitude, and y its latitude, growing downwards.

import { address } from "./api.js";
import { $, element, fillSelect } from "./dom.js";
import { aboutResult, state, watch } from "./state.js";
import { number, say, sayOr } from "./words.js";

const ZOOMS = { minZoom: -16, maxZoom: 4 };
const LAYERS = ["density", "rows", "plants", "gaps", "plots"]; // From the bottom up.
const crs = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const options = { crs, ...ZOOMS, zoomSnap: 0, attributionControl: false, doubleClickZoom: false };

export const map = L.map("map", options).setView([0, 0], 0);
export const place = (x, y) => L.latLng(y, x);
export const frame = ([left, top, right, bottom]) => L.latLngBounds(place(left, top), place(right, bottom));

const ticked = new Set(["plants", "gaps", "plots"]);
const shown = new Map();
let framed = null;
let areResultsHidden = false;

/** Left, top, right and bottom of the part of the scene that is on screen. */
export function visibleArea() {
  const [view, { width, height }] = [map.getBounds(), state.scene];
  const clip = (value, most) => Math.round(Math.max(0, Math.min(value, most)));
  return [view.getWest(), view.getSouth(), view.getEast(), view.getNorth()].map((v, i) => clip(v, i % 2 ? height : width));
}

export function showWholeScene() {
  const clearOfTools = { paddingTopLeft: [48, 12], paddingBottomRight: [210, 12], animate: false };
  map.fitBounds(frame([0, 0, state.scene.width, state.scene.height]), clearOfTools);
}

export function hideResults(areHidden) {
  areResultsHidden = $("layers").hidden = areHidden;
  showLayers();
}

function wantedLayers() {
  const { scene, result } = state;
  if (!scene?.ready) return [];
  const tiles = (path, query) => address(`${path}/{z}/{x}/{y}`, query);
  const wanted = [tiles("tiles", { ...scene.key, view: $("view").value, version: scene.version })];
  if (areResultsHidden) return wanted;
  const chosen = state.tab === "count" ? [$("boundary").value, $("plots").value].filter(Boolean) : [];
  const layers = availableLayers().filter((layer) => ticked.has(layer) && !(layer === "plots" && chosen.length));
  if (result?.trial) layers.push("covered");
  const query = (layer) => (["rows", "plots", "gaps"].includes(layer) ? aboutResult() : { result: result.result });
  return wanted.concat(
    layers.map((layer) => tiles(`layers/${layer}`, query(layer))),
    chosen.map((shapes) => tiles("layers/shapes", { ...scene.key, shapes })),
  );
}

export function showLayers() {
  const wanted = wantedLayers();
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

function availableLayers() {
  const { has_plants: plants, summary } = state.result ?? {};
  const has = { plants, density: state.result, rows: summary?.rows, gaps: summary?.rows, plots: summary?.plots };
  return LAYERS.filter((layer) => has[layer]);
}

function layerSwitch(layer) {
  const onchange = (event) => {
    ticked[event.target.checked ? "add" : "delete"](layer);
    showLayers();
  };
  const box = element("input", { type: "checkbox", id: `layer-${layer}`, checked: ticked.has(layer), onchange });
  const swatch = element("i", { className: `swatch ${layer}` });
  return element("label", { className: "check" }, box, element("span", {}, say(`layer.${layer}`)), swatch);
}

function caption({ key, width, height, pixel_metres: metres, date }) {
  const name = key.scene === "." ? state.project.name : key.scene;
  const resolution = metres && say("map.resolution", { size: number(100 * metres[0], 2) });
  return [name, `${number(width)} × ${number(height)}`, resolution, date].filter(Boolean).join(" · ");
}

function render() {
  const { scene, result } = state;
  $("welcome").hidden = Boolean(scene?.ready);
  $("welcome").textContent = say(scene ? "map.preparing" : "welcome");
  $("map-tools").hidden = $("caption").hidden = !scene?.ready;
  if (scene) {
    const isNew = framed !== scene.version;
    const views = scene.views.map((view) => [view, sayOr(`view.${view}`, view)]);
    fillSelect($("view"), views, isNew ? scene.views[0] : undefined);
    $("view").ariaLabel = say("map.view");
    $("caption").textContent = caption(scene);
    if (isNew) frameScene(scene);
  }
  if (result && !result.has_plants) ticked.add("density");
  $("layers").replaceChildren(...availableLayers().reverse().map(layerSwitch));
  showLayers();
}

function frameScene(scene) {
  framed = scene.version;
  for (const layer of shown.values()) layer.remove();
  shown.clear();
  map.options.minZoom = Math.min(-1, Math.floor(Math.log2(256 / Math.max(scene.width, scene.height))));
  showWholeScene();
}

new ResizeObserver(() => map.invalidateSize()).observe($("map"));
$("view").onchange = showLayers;
watch(["scene", "result", "tab"], render);
