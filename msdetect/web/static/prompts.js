// The prompt builder: facts about the field and topics to ask about, written out as a question to edit and send.

import { $, element } from "./dom.js";
import { watch } from "./state.js";
import { say } from "./words.js";

const FIELDS = ["crop", "soil", "irrigation", "stage", "season", "climate", "method", "size"];
const TOPICS = ["emergence", "density", "yield", "irrigation", "pests", "soil", "method", "season"];

function field(name) {
  const options = say(`field.${name}.options`).split("|").map((value) => element("option", { value }));
  const input = element("input", { id: `field-${name}`, value: $(`field-${name}`)?.value ?? "" });
  input.setAttribute("list", `options-${name}`);
  const list = element("datalist", { id: `options-${name}` }, ...options);
  return element("label", {}, element("span", {}, say(`field.${name}`)), input, list);
}

function topic(name) {
  const checked = $(`topic-${name}`)?.checked ?? name === TOPICS[0];
  const box = element("input", { type: "checkbox", id: `topic-${name}`, checked });
  return element("label", { className: "check" }, box, element("span", {}, say(`topic.${name}`)));
}

function build() {
  const known = FIELDS.map((name) => ({ name: say(`field.${name}`), value: $(`field-${name}`).value.trim() }));
  const facts = known.filter(({ value }) => value).map((fact) => say("prompt.fact", fact));
  const asks = TOPICS.filter((name) => $(`topic-${name}`).checked).map((name, at) => `${at + 1}. ${say(`topic.${name}.ask`)}`);
  const opening = facts.length ? [say("prompt.facts"), ...facts] : [];
  $("question").value = [...opening, say(asks.length ? "prompt.asks" : "prompt.general"), ...asks].join("\n");
  $("builder").open = false;
  $("question").focus();
}

$("build").onclick = build;
watch([], () => {
  $("builder-fields").replaceChildren(...FIELDS.map(field));
  $("builder-topics").replaceChildren(...TOPICS.map(topic));
});
