// Patches: small squares in which someone checks every plant, to train on or for the error bar.

import { get, post, remove } from "./api.js";
import { $, action, choice, showError } from "./dom.js";
import { applied, edit, edits, onEdit, send, withUnsaved } from "./editor.js";
import { command, refreshField } from "./field.js";
import { frame, map, showKeptView } from "./map.js";
import { go, isRunning, sceneKey, state, update, watch } from "./state.js";
import { number, say } from "./words.js";

const frames = L.layerGroup().addTo(map);
let latestRequest = 0;
let framed = null;

export const openPatch = () => state.patches.find(({ patch }) => patch === state.patch);
export const patchAt = (point) => state.patches.find((one) => !one.check && frame(one.window).contains(point));
export const nextCheck = () => state.patches.find((one) => one.check && !one.complete && one.patch !== state.patch);
export const plantsOf = (patch) => withUnsaved(patch.plants, patch.patch);

async function load() {
  const [request, name] = [++latestRequest, state.name];
  if (!state.scene || !["correct", "report"].includes(state.tab)) return;
  const patches = await get("field/patches", { name });
  if (request === latestRequest && name === state.name) update({ patches });
}

export async function cutPatch({ lng, lat }) {
  const { patch } = await post("patches", { ...sceneKey(), point: [lng, lat], result: state.result?.result });
  await load();
  go({ patch });
}

async function toggleComplete() {
  const { complete, check } = openPatch();
  await send({ complete: !complete });
  if (complete || !edits.isEmpty) return;
  go(check && !nextCheck() ? { tab: "report" } : { patch: check && nextCheck().patch });
}

async function deletePatch() {
  if (!confirm(say("patch.confirm-delete"))) return;
  await edits.send();
  await load();
  await remove("patches", { patch: state.patch, revision: openPatch().revision });
  go({});
  await Promise.all([load(), refreshField()]);
}

const title = (patch) =>
  say(patch.check ? "patch.check-title" : "patch.title", {
    number: patch.number,
    count: number(plantsOf(patch).length),
  });

function frameOpenPatch() {
  const patch = state.tab === "correct" ? openPatch() : undefined;
  if (patch?.patch === framed || !state.scene) return;
  if (patch) map.fitBounds(frame(patch.window), { padding: [48, 72], animate: false });
  else if (framed) showKeptView();
  framed = patch?.patch;
}

function render() {
  const current = openPatch();
  frames.clearLayers();
  frameOpenPatch();
  if (state.tab !== "correct") return;
  for (const { window, complete } of state.patches.filter((patch) => !patch.check || patch === current)) {
    frames.addLayer(
      L.rectangle(frame(window), {
        color: complete ? "#7dff6b" : "#ffa726",
        weight: 3,
        fill: false,
        interactive: false,
      }),
    );
  }
  for (const node of document.querySelectorAll(".in-patch")) node.hidden = !current;
  for (const node of document.querySelectorAll(".outside-patch")) node.hidden = Boolean(current);
  const status = (patch) => say(patch.complete ? "patch.is-complete" : "patch.is-draft");
  const listed = state.patches.filter(({ check }) => check === Boolean(current?.check));
  $("patches").replaceChildren(
    ...listed.map((patch) => choice(title(patch), status(patch), patch === current, () => go({ patch: patch.patch }))),
  );
  if (!current) return;
  $("patch-title").textContent = title(current);
  $("complete").textContent = say(current.complete ? "patch.reopen" : "patch.complete");
  $("delete-patch").hidden = current.check;
}

onEdit((saved) => {
  const withSaved = (one) => (one.patch === saved.patch ? { ...one, plants: applied(one.plants, saved) } : one);
  if (saved?.patch) update({ patches: state.patches.map(withSaved) });
  if (saved?.patch) load().catch(showError);
  render();
});
$("clear").onclick = () => confirm(say("patch.confirm-clear")) && edit({ removed: plantsOf(openPatch()) });
$("leave").onclick = () => go({ tab: openPatch().check ? "report" : "correct" });
$("complete").onclick = action(toggleComplete);
$("delete-patch").onclick = action(deletePatch);
$("suggest").onclick = action(() => command("/label"));
watch(["jobs"], () => ($("suggest").disabled = isRunning("label")));
watch(["tab", "name", "outcomes", "result"], () => load().catch(showError));
watch(["tab", "patch", "patches"], render);
