// Correcting patches on the map.

import { get, post, remove } from "./api.js";
import { $, action, choice, showError } from "./dom.js";
import { Editor } from "./editor.js";
import { frame, hideResults, map, place } from "./map.js";
import { isOpen } from "./open.js";
import { state, watch } from "./state.js";
import { number, say } from "./words.js";

const REACH = 10; // Screen pixels within which a click always hits a plant's dot.
const DOT = { radius: 5, color: "#222", weight: 1.5, fillColor: "#ffe100", fillOpacity: 1, interactive: false };
const marks = L.layerGroup().addTo(map);
const editors = new Map(); // By patch. They outlive the view, so that unsaved changes are still sent.
let patches = [];
let current = null;
let viewBefore = null;

function editorFor(patch) {
  const known = editors.get(patch.patch);
  if (!known || (!known.hasUnsaved && known.patch.revision !== patch.revision)) {
    editors.set(patch.patch, new Editor(patch, render, (error) => reload().finally(() => showError(error))));
  }
  return editors.get(patch.patch);
}

async function reload() {
  const { key } = state.scene;
  const found = await get("patches", key);
  if (!isOpen(key)) return;
  patches = found.map(editorFor);
  current = patches.find(({ patch }) => patch.patch === current?.patch.patch) ?? null;
  render();
}

function enter(editor) {
  if (!current) viewBefore = [map.getCenter(), map.getZoom()];
  current = editor;
  if (editor) map.fitBounds(frame(editor.patch.window), { padding: [56, 68], animate: false });
  else map.setView(...viewBefore, { animate: false });
  render();
}

async function clicked({ latlng }) {
  const point = [latlng.lng, latlng.lat];
  if (current) {
    if (frame(current.patch.window).contains(latlng)) current.toggle(...point, REACH / 2 ** map.getZoom());
    return;
  }
  const editor = editorFor(await post("patches", { ...state.scene.key, point, result: state.result?.result }));
  patches = [...patches.filter(({ patch }) => patch.patch !== editor.patch.patch), editor];
  enter(editor);
}

function toggleComplete() {
  current.edit({ complete: !current.patch.complete });
  if (current.patch.complete) enter(null);
}

async function deletePatch() {
  if (!confirm(say("correct.confirm"))) return;
  const { patch, revision } = current.patch;
  await remove("patches", { patch, revision });
  editors.delete(patch);
  enter(null);
  await reload();
}

function drawMarks() {
  for (const editor of patches) {
    const { window, complete, plants } = editor.patch;
    const style = { color: complete ? "#7dff6b" : "#ffa726", weight: 3, fillOpacity: current ? 0 : 0.25 };
    marks.addLayer(L.rectangle(frame(window), { ...style, interactive: false }));
    for (const { box } of editor === current ? plants : []) {
      marks.addLayer(L.circleMarker(place((box[0] + box[2]) / 2, (box[1] + box[3]) / 2), DOT));
    }
  }
}

const title = (editor) =>
  say("correct.patch", { number: patches.indexOf(editor) + 1, count: number(editor.patch.plants.length) });

function renderEditor() {
  $("patch-title").textContent = title(current);
  $("saved").textContent = say(current.isOffline ? "correct.offline" : current.hasUnsaved ? "correct.saving" : "correct.saved");
  $("undo").disabled = !current.canUndo;
  $("redo").disabled = !current.canRedo;
  $("complete").textContent = say(current.patch.complete ? "correct.reopen" : "correct.complete");
}

function render() {
  marks.clearLayers();
  hideResults(Boolean(current));
  if (state.tab !== "correct") return;
  drawMarks();
  $("editor").hidden = !current;
  $("correct-hint").hidden = Boolean(current);
  if (current) renderEditor();
  const status = ({ isOffline, patch }) => (isOffline ? "offline" : patch.complete ? "is-complete" : "is-draft");
  const line = (editor) => choice(title(editor), say(`correct.${status(editor)}`), editor === current, () => enter(editor));
  $("patches").replaceChildren(...patches.map(line));
  const complete = patches.filter(({ patch }) => patch.complete);
  const plants = complete.reduce((sum, { patch }) => sum + patch.plants.length, 0);
  $("train-hint").textContent = say("train.hint", { patches: complete.length, plants: number(plants) });
}

function pressed(event) {
  if (!current || event.target.matches("input, textarea, select")) return;
  const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.shiftKey ? "shift+" : ""}${event.key.toLowerCase()}`;
  const button = { "ctrl+z": "undo", "ctrl+y": "redo", "ctrl+shift+z": "redo", c: "complete", escape: "leave" }[key];
  if (!button) return;
  event.preventDefault();
  $(button).click();
}

export const hasUnsaved = () => [...editors.values()].some((editor) => editor.hasUnsaved);

map.on("click", (event) => state.tab === "correct" && action(clicked)(event));
document.addEventListener("keydown", pressed);
window.addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
$("undo").onclick = () => current.undo();
$("redo").onclick = () => current.redo();
$("clear").onclick = () => current.edit({ plants: [] });
$("leave").onclick = () => enter(null);
$("complete").onclick = toggleComplete;
$("delete").onclick = action(deletePatch);
watch(["tab"], () => {
  if (state.tab === "correct") reload().catch(showError);
  else [patches, current] = [[], null];
  render();
});
