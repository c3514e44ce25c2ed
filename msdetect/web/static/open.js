// Choosing a scene, or a folder of them.

import { $, choice, element, fileName, warning } from "./dom.js";
import { go, state, watch } from "./state.js";
import { number, say } from "./words.js";

const LISTED = 100;

export const titleOf = (name) => (name === "." ? state.project.name : fileName(name));

function fieldChoice([name, detail]) {
  return choice(titleOf(name), detail, name === state.name, () => go({ field: name, tab: null }));
}

function render() {
  if (!state.project) return;
  const { name, scenes, folders, problems } = state.project;
  const fields = [
    ...folders.map(({ folder, images }) => [folder, say("open.folder", { images: number(images) })]),
    ...scenes.map((scene) => [scene, scene.slice(0, -fileName(scene).length - 1)]),
  ];
  const matching = fields.filter(([name]) => name.toLowerCase().includes($("scene-filter").value.toLowerCase()));
  const remark = !fields.length ? "open.none" : matching.length > LISTED && "open.more";
  $("project-name").textContent = say("open.project", { name });
  $("scene-filter").hidden = fields.length <= 12;
  $("scenes").replaceChildren(...matching.slice(0, LISTED).map(fieldChoice));
  if (remark) $("scenes").append(element("p", { className: "hint" }, say(remark)));
  $("problems").replaceChildren(...problems.map((problem) => warning(problem)));
}

$("scene-filter").oninput = render;
watch(["project", "name"], render);
