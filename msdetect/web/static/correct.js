// Adding and removing plants on the map: anywhere in the count, or in the open patch.

import { get } from "./api.js";
import { $, action, fillSelect, showError } from "./dom.js";
import {
  applied,
  centreOf,
  distance,
  edit,
  edits,
  forgetHistory,
  history,
  onEdit,
  redo,
  undo,
  withUnsaved,
} from "./editor.js";
import { command, keep, refreshField } from "./field.js";
import { showKept } from "./forms.js";
import { frame, map, place, visibleArea } from "./map.js";
import { cutPatch, openPatch, patchAt, plantsOf } from "./patches.js";
import { go, state, update, watch } from "./state.js";
import { say } from "./words.js";

// In screen pixels.
const [SMALLEST_DOT, LARGEST_DOT, DOT_MARGIN] = [2.5, 6, 2];
const ERASER = 24;
const FIRST_PLANT = 24;
const COLOURS = ["#ffe100", "#46c8ff", "#ff5aff", "#ffffff", "#ff8c00"]; // By class.
const KEYS = { "ctrl+z": "undo", "ctrl+y": "redo", "ctrl+shift+z": "redo", c: "complete", escape: "leave" };
const dots = L.layerGroup().addTo(map);
let inView = null; // The count's plants on screen, unless they are too many.
let latestRequest = 0;

const scale = () => 2 ** map.getZoom();
const tool = () => state.page.tool ?? "both";
const shownPlants = () => (state.patch ? openPatch() && plantsOf(openPatch()) : inView && withUnsaved(inView, null));

function usualSize(plants) {
  const sides = plants
    .map(({ box }) => (box[2] - box[0] + box[3] - box[1]) / 2)
    .filter(Boolean)
    .sort((a, b) => a - b);
  return sides[sides.length >> 1] ?? FIRST_PLANT / scale();
}

const dotRadius = (plants) => Math.max(SMALLEST_DOT, Math.min(LARGEST_DOT, (usualSize(plants) * scale()) / 5));

/** A plant like its nearest neighbours, cut off at the edges of the open patch. */
function newPlant([x, y], nearest) {
  const half = usualSize(nearest.slice(0, 9)) / 2;
  const [left, top, right, bottom] = openPatch()?.window ?? [-Infinity, -Infinity, Infinity, Infinity];
  const box = [
    Math.max(left, x - half),
    Math.max(top, y - half),
    Math.min(right, x + half),
    Math.min(bottom, y + half),
  ];
  return { box, name: $("class").value || nearest[0]?.name || "plant" };
}

/** Only a click on the dot itself removes a plant, so that a close neighbour can be added. */
function correctAt(point, plants) {
  const nearest = plants.toSorted((a, b) => distance(a, point) - distance(b, point));
  const reach = { both: dotRadius(plants) + DOT_MARGIN, remove: ERASER, add: -1 }[tool()];
  if (nearest.length && distance(nearest[0], point) * scale() <= reach) edit({ removed: [nearest[0]] });
  else if (tool() !== "remove") edit({ added: [newPlant(point, nearest)] });
}

const startPatch = action((latlng) => cutPatch(latlng).finally(() => keep({ cutting: false })));

function clicked({ latlng }) {
  const plants = shownPlants();
  if (state.patch)
    return plants && frame(openPatch().window).contains(latlng) && correctAt([latlng.lng, latlng.lat], plants);
  if (patchAt(latlng)) return go({ patch: patchAt(latlng).patch });
  if (state.page.cutting || !state.result?.has_plants) return startPatch(latlng);
  return plants ? correctAt([latlng.lng, latlng.lat], plants) : map.setZoomAround(latlng, map.getZoom() + 2);
}

async function loadPlants() {
  const request = ++latestRequest;
  const isWanted = state.tab === "correct" && !state.patch && state.result?.has_plants;
  const plants = isWanted ? await get("field/plants", { name: state.name, area: visibleArea() }) : null;
  if (request !== latestRequest) return;
  inView = plants;
  update({ arePlantsDrawn: Boolean(plants) });
  render();
}

function drawDots() {
  const plants = (state.tab === "correct" && shownPlants()) || [];
  const style = { radius: dotRadius(plants), color: "#222", weight: 1, fillOpacity: 1, interactive: false };
  dots.clearLayers();
  for (const plant of plants) {
    const fillColor = COLOURS[Math.max(0, state.result?.classes.indexOf(plant.name) ?? 0) % COLOURS.length];
    dots.addLayer(L.circleMarker(place(...centreOf(plant)), { ...style, fillColor }));
  }
}

function hint() {
  if (state.patch) return openPatch()?.check ? "check" : "patch";
  return state.page.cutting || !state.result?.has_plants ? "cut" : inView ? "click" : "zoom";
}

function render() {
  const { past, future } = history();
  const classes = state.result?.classes ?? [];
  drawDots();
  $("correct-hint").textContent = say(`correct.hint-${hint()}`);
  $("saved").textContent = say(edits.error ? "correct.not-saved" : edits.isEmpty ? "correct.saved" : "correct.saving");
  $("unsaved").hidden = !edits.error;
  $("unsaved-reason").textContent = `${say("correct.not-saved")}. ${edits.error?.message}`;
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;
  $("cut").ariaPressed = String(Boolean(state.page.cutting));
  $("forget").disabled = !(state.result?.by_hand.added || state.result?.by_hand.removed);
  $("class-part").hidden = classes.length < 2;
  fillSelect($("class"), classes.length < 2 ? [] : classes.map((name) => [name, name]));
  showKept([$("class")]);
}

function pressed(event) {
  if (state.tab !== "correct" || event.target.matches("input[type=number], textarea, select")) return;
  const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.shiftKey ? "shift+" : ""}${event.key.toLowerCase()}`;
  if (!(key in KEYS && $(KEYS[key]).checkVisibility())) return;
  event.preventDefault();
  $(KEYS[key]).click();
}

onEdit((saved) => {
  if (saved && !saved.patch && inView) inView = applied(inView, saved);
  if (saved) latestRequest++; // An answer that is on its way lacks this edit.
  if (saved) refreshField().catch(showError);
  render();
});
map.on("click", (event) => state.tab === "correct" && state.scene && clicked(event));
map.on("moveend", () => loadPlants().catch(showError));
document.addEventListener("keydown", pressed);
$("undo").onclick = undo;
$("redo").onclick = redo;
$("cut").onclick = () => keep({ cutting: !state.page.cutting });
$("save-again").onclick = () => edits.send();
$("give-up").onclick = () => confirm(say("correct.confirm-give-up")) && edits.discard();
$("forget").onclick = action(async () => {
  if (!confirm(say("correct.confirm-forget"))) return;
  await command("/edits", undefined, "DELETE");
  forgetHistory();
});
watch(["tab", "patch", "result"], () => loadPlants().catch(showError));
watch(["patches", "page"], render);
