// A folder of scenes, shown in place of the map. A click on one opens it, with its count.

import { address } from "./api.js";
import { $, action, element, fileName } from "./dom.js";
import { showCount } from "./field.js";
import { go, state, watch } from "./state.js";
import { number, say } from "./words.js";

const picture = (folder, file) =>
  element("img", {
    src: address("file", { path: `${folder}/${file}`, version: state.folder.version }),
    loading: "lazy",
    alt: "",
  });
const posix = (path) => path.replaceAll("\\", "/");

function card(name, counted) {
  const onclick = action(async () => {
    if (counted) await showCount(name, posix(counted.folder));
    go({ field: name, tab: counted ? "correct" : "count" });
  });
  const total = counted ? say("count.plants", { count: number(counted.count) }) : "";
  const caption = element(
    "span",
    { className: "spread" },
    element("span", {}, fileName(name)),
    element("strong", {}, total),
  );
  return element("button", { onclick }, counted ? picture(posix(counted.folder), "preview.jpg") : "", caption);
}

function render() {
  const { members, folder } = state;
  const counted = new Map(folder?.scenes.map((scene) => [posix(scene.path), scene]));
  $("gallery").hidden = !members.length;
  $("gallery").replaceChildren(...members.map((name) => card(name, counted.get(name))));
  if (folder?.scouting)
    $("gallery").prepend(Object.assign(picture(posix(folder.scouting.folder), "scouting.png"), { className: "field" }));
}

watch(["members", "folder"], render);
