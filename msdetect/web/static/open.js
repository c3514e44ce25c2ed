// Choosing or uploading a scene.

import { address, failure, get } from "./api.js";
import { $, action, choice, element, fileName, showError, warning } from "./dom.js";
import { onDone, progressBar, startJob } from "./jobs.js";
import { showResult } from "./report.js";
import { refreshProject, state, update, watch } from "./state.js";
import { number, say } from "./words.js";

const LISTED = 100;
let awaitingBands = null;

export async function openScene(key) {
  $("bands-form").hidden = $("stack-download").hidden = true;
  const bar = progressBar(() => location.reload());
  bar.show(say("open.opening"));
  try {
    update({ scene: { key, ...(await get("scene", key)) }, result: null, tab: "count" });
  } catch (error) {
    if (!error.needs && !key.source_bands) throw error;
    awaitingBands = key.scene;
    $("bands-form").hidden = false;
    $("bands").focus();
    if (key.source_bands) throw error;
    return;
  } finally {
    bar.close();
  }
  if (!state.scene.ready) startJob("overviews", key, key).catch(showError);
  const latest = state.scene.results.find(({ trial }) => !trial);
  if (latest) await showResult({ result: latest.result }, { isNew: true });
}

export const isOpen = (key) => JSON.stringify(state.scene?.key) === JSON.stringify(key);

export async function refreshScene(key) {
  const details = await get("scene", key);
  if (isOpen(key)) update({ scene: { key, ...details } });
}

/** Resolves with what was stored, or with null if cancelled. Only XMLHttpRequest tells an upload's progress. */
function send(files) {
  const [form, call] = [new FormData(), new XMLHttpRequest()];
  for (const file of files) form.append("file", file);
  const bar = progressBar(() => call.abort());
  return new Promise((resolve, reject) => {
    call.upload.onprogress = ({ loaded, total }) => bar.show(say("open.uploading"), loaded < total ? loaded / total : null);
    call.onload = () => (call.status === 200 ? resolve(call.response) : reject(failure(call.status, call.response)));
    call.onerror = () => reject(new Error(say("error.offline")));
    call.onabort = () => resolve(null);
    call.open("POST", address("uploads"));
    call.responseType = "json";
    call.send(form);
  }).finally(bar.close);
}

async function upload(files) {
  const { bytes, suffixes } = state.project.uploads;
  const refused = files.find((file) => !suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix)));
  if (refused) throw new Error(say("open.wrong-kind", { name: refused.name, kinds: suffixes.join(" ") }));
  if (files.reduce((sum, file) => sum + file.size, 0) > bytes) throw new Error(say("open.too-large", limit()));
  const stored = files.length && (await send(files));
  if (!stored) return;
  await refreshProject();
  if (stored.scenes.length) return openScene({ scene: stored.scenes[0] });
  $("problems").prepend(element("p", { className: "card" }, say("open.stored")));
}

const limit = () => ({ limit: number(state.project.uploads.bytes / 2 ** 30, 2) });

const isFlight = (scene) => !/\.(tiff?|png|jpe?g|vrt)$/i.test(scene);

async function stacked({ result }) {
  await refreshProject();
  $("stack-download").href = address("file", { path: result.path.replaceAll("\\", "/") });
  $("stack-download").hidden = false;
}

function sceneChoice(scene) {
  const title = scene === "." ? state.project.name : fileName(scene);
  const detail = isFlight(scene) ? say("open.flight") : scene.slice(0, -title.length - 1);
  return choice(title, detail, scene === state.scene?.key.scene, () => openScene({ scene }));
}

function render() {
  if (!state.project) return;
  const { name, scenes, problems, uploads } = state.project;
  const matching = scenes.filter((scene) => scene.toLowerCase().includes($("scene-filter").value.toLowerCase()));
  $("upload").accept = uploads.suffixes.join();
  $("upload-hint").textContent = say("open.upload-hint", limit());
  $("project-name").textContent = say("open.project", { name });
  $("scene-filter").hidden = scenes.length <= 12;
  $("scenes").replaceChildren(...matching.slice(0, LISTED).map(sceneChoice));
  const remark = !scenes.length ? "open.none" : matching.length > LISTED && "open.more";
  if (remark) $("scenes").append(element("p", { className: "hint" }, say(remark)));
  $("stack").hidden = !state.scene || !isFlight(state.scene.key.scene);
  $("problems").replaceChildren(...problems.map(warning));
}

$("upload").onchange = action(({ target }) => {
  const files = [...target.files];
  target.value = "";
  return upload(files);
});
document.ondragover = (event) => event.preventDefault();
document.ondrop = action((event) => {
  event.preventDefault();
  return upload([...event.dataTransfer.files]);
});
$("scene-filter").oninput = render;
$("bands-form").onsubmit = action(() => openScene({ scene: awaitingBands, source_bands: $("bands").value }));
$("stack").onclick = action(() => startJob("stack", state.scene.key, {}));
onDone("stack", stacked);
onDone("overviews", (_, key) => refreshScene(key));
watch(["project", "scene"], render);
