// Uploading. New imagery is opened and counted at once.

import { address, failure, languageHeader, request } from "./api.js";
import { $, action } from "./dom.js";
import { setSettings } from "./field.js";
import { progressBar } from "./headline.js";
import { go, refreshProject, state, watch } from "./state.js";
import { number, say } from "./words.js";

const limit = () => ({ limit: number(state.project.uploads.bytes / 2 ** 30, 2) });
const isAccepted = ({ name }) => state.project.uploads.suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
const holdPage = (event) => event.preventDefault();

/** Resolves with what was stored, or with null if cancelled. Only XMLHttpRequest tells an upload's progress. */
function send(files) {
  const [form, call] = [new FormData(), new XMLHttpRequest()];
  for (const file of files) form.append("file", file);
  const bar = progressBar(() => call.abort());
  window.addEventListener("beforeunload", holdPage);
  return new Promise((resolve, reject) => {
    call.upload.onprogress = ({ loaded, total }) =>
      bar.show(say("open.uploading"), loaded < total ? loaded / total : null);
    call.onload = () => (call.status === 200 ? resolve(call.response) : reject(failure(call.status, call.response)));
    call.onerror = () => reject(new Error(say("error.offline")));
    call.onabort = () => resolve(null);
    call.open("POST", address("uploads"));
    call.setRequestHeader(...languageHeader());
    call.responseType = "json";
    call.send(form);
  }).finally(() => {
    window.removeEventListener("beforeunload", holdPage);
    bar.close();
  });
}

async function upload(files) {
  const { bytes, suffixes } = state.project.uploads;
  const refused = files.find((file) => !isAccepted(file));
  if (refused) throw new Error(say("open.wrong-kind", { name: refused.name, kinds: suffixes.join(" ") }));
  if (files.reduce((sum, file) => sum + file.size, 0) > bytes) throw new Error(say("open.too-large", limit()));
  $("stored").hidden = true;
  const stored = files.length && (await send(files));
  if (!stored) return;
  for (const name of stored.fields) await request("POST", address("field/count", { name }), {});
  await refreshProject();
  if (stored.fields.length) return go({ field: stored.fields[0], tab: "count" });
  if (stored.models.length && state.name) setSettings({ model: stored.models[0] });
  $("stored").hidden = false;
}

/** A dropped file, or the files in a dropped folder that can be uploaded. */
async function filesOf(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (!entry?.isDirectory) return file ? [file] : [];
  const [reader, entries] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) entries.push(...some);
  const wanted = entries.filter((entry) => entry.isFile && isAccepted(entry) && !entry.name.startsWith("."));
  return Promise.all(wanted.map((entry) => new Promise((...ends) => entry.file(...ends))));
}

$("upload").onchange = action(({ target }) => {
  const files = [...target.files];
  target.value = "";
  return upload(files);
});
document.ondragover = holdPage;
document.ondrop = (event) => {
  event.preventDefault();
  const dropped = Promise.all([...event.dataTransfer.items].map(filesOf));
  action(async () => upload((await dropped).flat()))();
};
watch(["project"], () => {
  if (!state.project) return;
  $("upload").accept = state.project.uploads.suffixes.join();
  $("upload-hint").textContent = say("open.upload-hint", limit());
});
