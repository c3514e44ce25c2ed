// Learning from corrections; and training a new model, with the old model's error beside its own.

import { address, get } from "./api.js";
import { $, action, checkbox, fileName, fillTable, numberIn, showError, warning } from "./dom.js";
import { edits } from "./editor.js";
import { command, keep, setSettings } from "./field.js";
import { titleOf } from "./open.js";
import { isRunning, state, watch } from "./state.js";
import { number, say } from "./words.js";

const FORMATS = {
  labelled: (value) => number(value),
  counted: (value) => number(value),
  error_percent: (value) => `${number(value, 1, "exceptZero")}%`,
  f1: (value) => number(value, 2),
};
let labelled = [];

/** At first only the open field is chosen, since the others may be of other crops. */
const isChosen = (scene) => state.page[`learn-from ${scene}`] ?? scene === state.name;
const chosenScenes = () => labelled.map(({ scene }) => scene).filter(isChosen);

async function afterEdits(path, body) {
  await edits.send();
  if (!edits.isEmpty) throw new Error(say("train.unsaved"));
  await command(path, body);
}

async function listLabelled() {
  if (state.tab !== "correct" || state.patch || !state.scene) return;
  labelled = await get("labelled", { source_bands: state.settings.source_bands });
  const line = ({ scene, plants }) => {
    const onchange = ({ target }) => keep({ [`learn-from ${scene}`]: target.checked });
    return checkbox(`${titleOf(scene)} · ${say("count.plants", { count: number(plants) })}`, {
      checked: isChosen(scene),
      onchange,
    });
  };
  $("learn-from").replaceChildren(...labelled.map(line));
  renderButtons();
}

function renderButtons() {
  const isLearning = isRunning("train", "learn_field", "learn_corrections");
  const { added, removed } = state.result?.by_hand ?? {};
  $("train").disabled = isRunning("train") || !chosenScenes().length;
  $("learn").disabled = isLearning || !(added || removed || state.unlearnt);
  $("train-hint").textContent = say(labelled.length ? "train.choose" : "train.no-labels");
  $("not-better").hidden = isLearning || state.outcomes.learn_corrections?.model !== null;
}

function renderComparison() {
  const trained = state.outcomes.train;
  $("trained").hidden = !trained;
  if (!trained) return;
  const ages = ["old", "new"].filter((age) => trained[age]);
  const rows = Object.keys(FORMATS).map((name) => [
    say(`train.${name}`),
    ...ages.map((age) => FORMATS[name](trained[age][name])),
  ]);
  fillTable($("comparison"), ["", ...ages.map((age) => say(`train.${age}`))], rows);
  $("comparison-hint").textContent = say("train.result-hint", { model: fileName(trained.model) });
  $("train-notes").replaceChildren(...trained.notes.map((note) => warning(note)));
  $("model-download").href = address("file", { path: trained.model });
  $("use-old").hidden = !trained.old || trained.old.model === state.settings.model;
}

$("learn").onclick = action(() => afterEdits("/learn"));
$("train-form").onsubmit = action(() => afterEdits("/train", { minutes: numberIn("minutes"), scenes: chosenScenes() }));
$("use-old").onclick = action(() => setSettings({ model: state.outcomes.train.old.model }));
watch(["tab", "name", "patch", "patches"], () => listLabelled().catch(showError));
watch(["jobs", "result", "page", "unlearnt", "outcomes"], renderButtons);
watch(["outcomes", "settings"], renderComparison);
