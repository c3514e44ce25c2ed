// Renaming and deleting what the project holds.

import { address, get, remove, request } from "./api.js";
import { $, button, element, fileName, showError } from "./dom.js";
import { openField, refreshField } from "./field.js";
import { go, refreshProject, state, watch } from "./state.js";
import { dateAndTime, number, say } from "./words.js";

const LISTED = 200;
let strayPatches = [];

const holdsField = (path) => state.name === path || state.name?.startsWith(`${path}/`);

async function renameFile(path) {
  const name = prompt(say("files.new-name", { name: fileName(path) }), fileName(path).replace(/\.\w+$/, ""));
  if (!name) return;
  const renamed = await request("PATCH", address("file"), { path, name });
  await follow(holdsField(path) ? renamed.path + state.name.slice(path.length) : state.name);
}

async function deleteFile(path, title) {
  if (!confirm(say("files.confirm", { name: title }))) return;
  await remove("file", { path });
  await follow(holdsField(path) ? null : state.name);
}

async function follow(field) {
  await (field === state.name ? refreshField() : openField(field));
  go({ field });
  await Promise.all([refreshProject(), listStrayPatches()]);
}

function line([path, title], canRename) {
  const buttons = [button(say("delete"), () => deleteFile(path, title))];
  if (canRename) buttons.unshift(button(say("files.rename"), () => renameFile(path)));
  return element("li", { className: "spread" }, element("span", {}, title), ...buttons);
}

function render() {
  if (!state.project || !$("files-part").open) return;
  const { scenes, folders, shapes, tables, models, counts } = state.project;
  const named = (paths) => paths.filter((path) => path !== "." && path !== "starter").map((path) => [path, path]);
  const countLine = (one) => [
    one.result,
    `${one.image} · ${say("count.plants", { count: number(one.count) })} · ${dateAndTime(one.time)}`,
  ];
  const groups = {
    imagery: named([...folders.map(({ folder }) => folder), ...scenes]),
    models: named(models),
    tables: named([...shapes, ...tables]),
    counts: counts.map(countLine),
    patches: named(strayPatches),
  };
  const filter = $("scene-filter").value.toLowerCase();
  const section = ([kind, files]) => {
    const matching = files.filter(([, title]) => title.toLowerCase().includes(filter)).slice(0, LISTED);
    const lines = matching.map((file) => line(file, kind !== "counts" && kind !== "patches"));
    return lines.length ? [element("h4", {}, say(`files.${kind}`)), element("ul", {}, ...lines)] : [];
  };
  $("project-files").replaceChildren(...Object.entries(groups).flatMap(section));
}

async function listStrayPatches() {
  if ($("files-part").open) strayPatches = await get("stray-patches");
  render();
}

$("files-part").ontoggle = () => listStrayPatches().catch(showError);
$("scene-filter").addEventListener("input", render);
watch(["project"], render);
