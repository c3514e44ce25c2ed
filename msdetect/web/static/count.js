// Counting a field, or a small part of it first.

import { address } from "./api.js";
import { $, action, choice, fileName, fillSelect, warning } from "./dom.js";
import { command, setSettings, showCount } from "./field.js";
import { visibleArea } from "./map.js";
import { isRunning, state, watch } from "./state.js";
import { dateAndTime, number, say, sayOr } from "./words.js";

const TRIAL_SIDE = 1200;
const TRIAL_SHARE = 0.4; // Of the scene's side, so that a trial is small on a small scene too.
const LISTED = 12;

/** The middle of what is on screen. */
function trialArea() {
  const [left, top, right, bottom] = visibleArea();
  const half = Math.min(TRIAL_SIDE, TRIAL_SHARE * Math.max(state.scene.width, state.scene.height)) / 2;
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  return [Math.max(left, x - half), Math.max(top, y - half), Math.min(right, x + half), Math.min(bottom, y + half)];
}

/** Each warning about the count and its report, once. */
export function warnings() {
  const { result, folder } = state;
  const scenes = folder?.scenes.flatMap(({ doubts }) => doubts) ?? [];
  const failed = folder?.failed.map(({ error }) => error) ?? [];
  const { doubts = [], notes = [], summary } = result ?? folder ?? {};
  return [...new Set([...doubts, ...scenes, ...failed, ...notes, ...(summary?.notes ?? [])])].map((text) =>
    warning(text),
  );
}

function earlierCount({ result, count, model, trial, time }) {
  const isShown = result === state.result?.result;
  const title = say(trial ? "count.trial-plants" : "count.plants", {
    count: number(isShown ? state.result.figures.count : count),
  });
  return choice(title, `${model} · ${dateAndTime(time)}`, isShown, () => showCount(state.name, result));
}

function render() {
  const { project, scene, result, needs, members, outcomes, settings } = state;
  if (!project) return;
  const models = ["auto", ...project.models].map((model) => [model, sayOr(`model.${model}`, fileName(model))]);
  fillSelect($("model"), models, settings.model ?? state.model);
  $("bands-form").hidden = !needs;
  $("bands-reason").textContent = needs?.reason ?? "";
  $("count-form").hidden = Boolean(needs);
  $("count").textContent = say(members.length ? "count.all-images" : "count.all", { images: number(members.length) });
  $("count").classList.toggle("primary", !result || result.trial);
  for (const node of document.querySelectorAll(".of-one-scene")) node.hidden = !scene;
  $("min-stand-part").hidden = !members.length;
  $("count-next").hidden = !result?.has_plants;
  $("count-warnings").replaceChildren(...warnings());
  $("history-part").hidden = !(scene?.results.length > 1);
  $("history").replaceChildren(...(scene?.results ?? []).slice(0, LISTED).map(earlierCount));
  $("stack").hidden = !scene?.is_flight;
  $("stack-download").hidden = !outcomes.stack;
  $("stack-download").href = address("file", { path: outcomes.stack?.path.replaceAll("\\", "/") });
}

$("bands-form").onsubmit = action(() => setSettings({ source_bands: $("bands").value }));
$("try").onclick = action(() => command("/count", { area: trialArea() }));
$("count").onclick = action(() => command("/count"));
$("stack").onclick = action(() => command("/stack"));
watch(["project", "scene", "result", "folder", "needs", "members", "model", "settings", "outcomes"], render);
watch(["jobs"], () => ($("stack").disabled = isRunning("stack")));
