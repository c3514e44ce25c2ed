// Retraining, and the old model's error beside the new one's.

import { address } from "./api.js";
import { hasUnsaved } from "./correct.js";
import { count } from "./count.js";
import { $, action, fileName, fillTable, numberIn } from "./dom.js";
import { onDone, startJob } from "./jobs.js";
import { refreshProject, state, update, watch } from "./state.js";
import { number, say } from "./words.js";

const FORMATS = {
  labelled: (value) => number(value),
  counted: (value) => number(value),
  error_percent: (value) => `${number(value, 1, "exceptZero")}%`,
  f1: (value) => number(value, 2),
};

async function train() {
  if (hasUnsaved()) throw new Error(say("train.unsaved"));
  const options = { old: $("model").value || null, minutes: numberIn("minutes"), source_bands: state.scene.key.source_bands };
  $("train").disabled = true;
  await startJob("train", options, {}).finally(() => ($("train").disabled = false));
}

async function trained({ result, notes }) {
  await refreshProject();
  update({ trained: { new: result.new, old: result.old, note: result.old ? null : notes.at(-1) } });
  $("trained").scrollIntoView({ block: "nearest" });
}

function render() {
  $("trained").hidden = !state.trained;
  if (!state.trained) return;
  const ages = ["old", "new"].filter((age) => state.trained[age]);
  const cells = (name) => ages.map((age) => FORMATS[name](state.trained[age][name]));
  const rows = Object.keys(FORMATS).map((name) => [say(`train.${name}`), ...cells(name)]);
  fillTable($("comparison"), ["", ...ages.map((age) => say(`train.${age}`))], rows);
  const hint = say("train.result-hint", { model: fileName(state.trained.new.model) });
  $("comparison-hint").textContent = `${hint} ${state.trained.note ?? ""}`;
  $("model-download").href = address("file", { path: state.trained.new.model });
}

$("train-form").onsubmit = action(train);
$("use-model").onclick = action(() => {
  $("model").value = state.trained.new.model;
  update({ tab: "count" });
  return count();
});
onDone("train", trained);
watch(["trained"], render);
