// Counting a scene, or a small part of it first.

import { $, action, choice, fileName, fillSelect } from "./dom.js";
import { onDone, startJob } from "./jobs.js";
import { frame, map, showLayers, showWholeScene, visibleArea } from "./map.js";
import { isOpen, refreshScene } from "./open.js";
import { makeReport, showResult } from "./report.js";
import { state, update, watch } from "./state.js";
import { language, number, say } from "./words.js";

const TRIAL_SIDE = 1200;
const TRIAL_SHARE = 0.4; // Of the scene's side, so that a trial is small on a small scene too.
const LISTED = 12;
let shapesFor = null;

const modelName = (model) => (model === "starter" ? say("count.starter") : fileName(model));

/** The middle of what is on screen. */
function trialArea() {
  const [left, top, right, bottom] = visibleArea();
  const half = Math.min(TRIAL_SIDE, TRIAL_SHARE * Math.max(state.scene.width, state.scene.height)) / 2;
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  return [Math.max(left, x - half), Math.max(top, y - half), Math.min(right, x + half), Math.min(bottom, y + half)];
}

export function count(area = null) {
  const { key } = state.scene;
  const [model, boundary, plots] = ["model", "boundary", "plots"].map((id) => $(id).value || null);
  if (!model) throw new Error(say("count.no-model"));
  return startJob("count", { ...key, model, boundary, plots, area }, { key, area, plots });
}

async function counted(job, { key, area, plots }) {
  const result = job.result.scenes[0].folder.replaceAll("\\", "/");
  await refreshScene(key);
  if (isOpen(key)) {
    const wasTrial = state.result?.trial;
    await showResult({ result }, { isNew: true });
    if (state.tab === "count" || state.tab === "report") {
      update({ tab: "report" });
      if (area) map.fitBounds(frame(area), { padding: [30, 30] });
      else if (wasTrial) showWholeScene();
    }
  }
  if (!area) await makeReport(result, { plots });
}

function earlierCount({ result, count: total, model, trial, time }) {
  const when = new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
  const title = say(trial ? "count.trial-plants" : "count.plants", { count: number(total) });
  return choice(title, `${model} · ${when}`, result === state.result?.result, async () => {
    await showResult({ result }, { isNew: true });
    update({ tab: "report" });
  });
}

function render() {
  if (!state.project) return;
  const { models, shapes } = state.project;
  const isSameScene = shapesFor === state.scene?.version;
  shapesFor = state.scene?.version;
  fillSelect($("model"), models.map((model) => [model, modelName(model)]));
  for (const id of ["boundary", "plots"]) {
    const files = shapes.map((file) => [file, file.replace(/^shapes\//, "")]);
    fillSelect($(id), [["", say(`count.no-${id}`)], ...files], isSameScene ? undefined : "");
  }
  const results = state.scene?.results ?? [];
  $("history-part").hidden = !results.length;
  $("history").replaceChildren(...results.slice(0, LISTED).map(earlierCount));
  showLayers();
}

$("boundary").onchange = $("plots").onchange = showLayers;
$("try").onclick = action(() => count(trialArea()));
$("count").onclick = $("trial-count").onclick = action(() => count());
onDone("count", counted);
watch(["project", "scene", "result"], render);
