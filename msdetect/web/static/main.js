// The tabs, the language, and starting up where a reloaded page left off.

import "./ask.js";
import "./drawing.js";
import "./prompts.js";
import "./train.js";
import { $, action, showError } from "./dom.js";
import { resumeJobs } from "./jobs.js";
import { openScene } from "./open.js";
import { showResult } from "./report.js";
import { recall, refreshProject, state, update, watch } from "./state.js";
import { language, setLanguage } from "./words.js";

const tabs = [...document.querySelectorAll("[data-tab]")];

function render() {
  const needs = { open: true, report: state.result };
  for (const button of tabs) {
    const { tab } = button.dataset;
    button.disabled = !(tab in needs ? needs[tab] : state.scene);
    button.ariaSelected = String(tab === state.tab);
    $(`panel-${tab}`).hidden = tab !== state.tab;
  }
}

async function speak(chosen) {
  await setLanguage(chosen);
  localStorage.setItem("language", chosen);
  update({ language });
}

async function restore({ scene, result, tab, trained }) {
  update({ trained });
  if (!scene) return;
  await openScene(scene);
  if (state.scene && result) await showResult(result);
  if (state.scene) update({ tab });
}

for (const button of tabs) {
  button.onclick = action(async () => {
    update({ tab: button.dataset.tab });
    $("panels").scrollTop = 0;
    if (state.tab === "open") await refreshProject();
  });
}
$("language").onclick = action(() => speak(language === "en" ? "zh" : "en"));
$("alert").lastElementChild.onclick = () => ($("alert").hidden = true);
watch(["tab", "scene", "result"], render);

const before = recall("view");
await speak(localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en"));
await refreshProject().then(() => before && restore(before)).catch(showError);
resumeJobs();
