// The tabs and the language, and showing the place that the address names.

import "./forms.js";
import "./ask.js";
import "./correct.js";
import "./count.js";
import "./drawing.js";
import "./files.js";
import "./gallery.js";
import "./headline.js";
import "./layers.js";
import "./open.js";
import "./plots.js";
import "./prompts.js";
import "./report.js";
import "./train.js";
import "./upload.js";
import { $, action, showError } from "./dom.js";
import { edits } from "./editor.js";
import { keep, openField, refreshField } from "./field.js";
import { go, refreshProject, state, update, watch } from "./state.js";
import { language, setLanguage } from "./words.js";

const tabs = [...document.querySelectorAll("[data-tab]")];

function isAvailable(tab) {
  const needs = { open: true, count: state.name, report: state.result ?? state.folder };
  return Boolean(tab in needs ? needs[tab] : state.scene);
}

function render() {
  for (const button of tabs) {
    const { tab } = button.dataset;
    button.disabled = !isAvailable(tab);
    button.ariaSelected = String(tab === state.tab);
    $(`panel-${tab}`).hidden = tab !== state.tab;
  }
}

/** An address without a tab gets the one on which the field was left. */
async function followAddress() {
  const { hash } = location;
  const { field = null, tab: asked, patch = null } = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  if (field !== state.name) await openField(field).catch((error) => openField(null).finally(() => showError(error)));
  if (hash !== location.hash) return;
  const tab = [asked, state.page.tab, "count", "open"].find((tab) => tab && isAvailable(tab));
  if (tab !== asked && field) location.replace(`#${new URLSearchParams({ field, tab })}`);
  if (tab !== state.tab) $("panels").scrollTop = 0;
  update({ tab, patch });
  if (tab === "open") await refreshProject();
  else keep({ tab });
}

async function speak(chosen) {
  await setLanguage(chosen);
  localStorage.setItem("language", chosen);
  update({ language });
  await Promise.all([refreshProject(), refreshField()]);
}

async function start() {
  await speak(localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en"));
  await edits.send();
  const field = state.project.latest_field;
  if (!location.hash) history.replaceState(null, "", `#${new URLSearchParams(field ? { field } : { tab: "open" })}`);
  window.onhashchange = () => followAddress().catch(showError);
  await followAddress();
  document.body.ariaBusy = "false";
}

for (const button of tabs) button.onclick = () => go({ tab: button.dataset.tab });
for (const button of document.querySelectorAll("[data-go]")) button.onclick = () => go({ tab: button.dataset.go });
$("language").onclick = action(() => speak(language === "en" ? "zh" : "en"));
$("alert").lastElementChild.onclick = () => ($("alert").hidden = true);
watch(["tab", "name", "scene", "result", "folder"], render);
start().catch(showError);
