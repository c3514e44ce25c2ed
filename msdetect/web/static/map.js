// The map, in the scene's own pixels: x is Leaflet's longitude, and y its latitude, growing downwards.

import { $ } from "./dom.js";
import { keep } from "./field.js";
import { titleOf } from "./open.js";
import { state, watch } from "./state.js";
import { number, say } from "./words.js";

export const ZOOMS = { minZoom: -16, maxZoom: 4 };
const crs = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const options = { crs, ...ZOOMS, zoomSnap: 0, attributionControl: false, doubleClickZoom: false, preferCanvas: true };

export const map = L.map("map", options).setView([0, 0], 0);
export const place = (x, y) => L.latLng(y, x);
export const frame = ([left, top, right, bottom]) => L.latLngBounds(place(left, top), place(right, bottom));
let framed = null;

/** Left, top, right and bottom of the part of the scene that is on screen. */
export function visibleArea() {
  const [view, { width, height }] = [map.getBounds(), state.scene];
  const clip = (value, most) => Math.round(Math.max(0, Math.min(value, most)));
  return [view.getWest(), view.getSouth(), view.getEast(), view.getNorth()].map((v, i) =>
    clip(v, i % 2 ? height : width),
  );
}

/** Show the part of the scene that was last in view, or else all of it. */
export function showKeptView() {
  const [width, x, y, zoom] = state.page.map ?? [];
  if (width === state.scene.width) return map.setView(place(x, y), zoom, { animate: false });
  const clearOfTools = { paddingTopLeft: [48, 12], paddingBottomRight: [map.getSize().x > 900 ? 190 : 12, 36] };
  map.fitBounds(frame([0, 0, state.scene.width, state.scene.height]), { ...clearOfTools, animate: false });
}

function caption({ width, height, pixel_metres: metres, date }) {
  const resolution = metres && say("map.resolution", { size: number(100 * metres[0], 2) });
  return [titleOf(state.name), `${number(width)} × ${number(height)}`, resolution, date].filter(Boolean).join(" · ");
}

function render() {
  const { scene, name } = state;
  $("welcome").hidden = Boolean(scene?.ready);
  $("welcome").textContent = say(scene ? "map.preparing" : state.needs ? "map.needs-bands" : "welcome");
  $("caption").hidden = !scene?.ready;
  if (!scene) return (framed = null);
  $("caption").textContent = caption(scene);
  if (framed === name + scene.version) return;
  framed = null;
  map.options.minZoom = Math.min(-1, Math.floor(Math.log2(256 / Math.max(scene.width, scene.height))));
  showKeptView();
  framed = name + scene.version;
}

map.on("moveend", () => {
  const { lng, lat } = map.getCenter();
  if (framed && !state.patch) keep({ map: [state.scene.width, Math.round(lng), Math.round(lat), map.getZoom()] });
});
new ResizeObserver(() => map.invalidateSize()).observe($("map"));
watch(["scene", "name", "needs"], render);
