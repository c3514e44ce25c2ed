// Inputs that the server remembers for the field: `data-setting` names a setting, and `data-keep` marks any other.

import { fillSelect } from "./dom.js";
import { keep, setSettings } from "./field.js";
import { state, watch } from "./state.js";
import { say } from "./words.js";

const all = (selector) => [...document.querySelectorAll(selector)];
const shortName = (file) => file.replace(/^(shapes|uploads)\//, "");

function valueOf(input) {
  if (input.type === "checkbox") return input.checked;
  return input.value === "" ? null : input.type === "number" ? Number(input.value) : input.value;
}

function show(input, value) {
  if (input.type === "checkbox") input.checked = value ?? input.defaultChecked;
  else if (input.type === "radio") input.checked = value == null ? input.defaultChecked : value === input.value;
  else if (value !== valueOf(input)) input.value = value ?? input.defaultValue ?? input.options[0]?.value;
}

const keyOf = (input) => input.name || input.id;
export const showKept = (inputs = all("[data-keep]")) =>
  inputs.forEach((input) => show(input, state.page[keyOf(input)]));

function showSettings() {
  for (const input of all("[data-setting]")) {
    const isBeingTyped = input === document.activeElement && input.matches("[type=number], [type=text]");
    if (!isBeingTyped && input.id !== "model") show(input, state.settings[input.dataset.setting]);
  }
}

/** A list with `data-files` offers the project's files of that kind, after the choice named by `data-none`. */
function listFiles() {
  for (const select of all("[data-files]")) {
    const files = state.project?.[select.dataset.files] ?? [];
    fillSelect(select, [["", say(select.dataset.none ?? "none")], ...files.map((file) => [file, shortName(file)])]);
  }
  showSettings();
  showKept(all("select[data-keep]"));
}

function changed({ target, type }) {
  if ("keep" in target.dataset && type === "input") keep({ [keyOf(target)]: valueOf(target) });
  const { setting } = target.dataset;
  const isWhole = type === (target.type === "text" ? "change" : "input"); // Half a word would be refused.
  if (setting && isWhole && target.validity.valid) setSettings({ [setting]: valueOf(target) });
  if (setting && type === "change") target.reportValidity();
}

document.addEventListener("input", changed);
document.addEventListener("change", changed);
window.addEventListener("beforeunload", () => document.activeElement?.blur());
watch(["project"], listFiles);
watch(["name"], () => {
  document.activeElement?.blur();
  showKept();
});
watch(["settings", "name"], showSettings);
