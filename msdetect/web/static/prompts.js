// The prompt builder: facts about the field and topics to ask about, written out as a question to edit and send.

import { setQuestion } from "./ask.js";
import { $, checkbox, element } from "./dom.js";
import { showKept } from "./forms.js";
import { watch } from "./state.js";
import { say } from "./words.js";

const FIELDS = ["crop", "soil", "irrigation", "stage", "season", "climate", "method", "size"];
const TOPICS = ["emergence", "density", "yield", "irrigation", "pests", "soil", "method", "season"];

function field(name) {
  const options = say(`field.${name}.options`)
    .split("|")
    .map((value) => element("option", { value }));
  const input = element("input", { id: `field-${name}` });
  input.dataset.keep = "";
  input.setAttribute("list", `options-${name}`);
  const list = element("datalist", { id: `options-${name}` }, ...options);
  return element("label", {}, element("span", {}, say(`field.${name}`)), input, list);
}

function topic(name) {
  const label = checkbox(say(`topic.${name}`), { id: `topic-${name}`, defaultChecked: name === TOPICS[0] });
  label.control.dataset.keep = "";
  return label;
}

function build() {
  const known = FIELDS.map((name) => ({ name: say(`field.${name}`), value: $(`field-${name}`).value.trim() }));
  const facts = known.filter(({ value }) => value).map((fact) => say("prompt.fact", fact));
  const asks = TOPICS.filter((name) => $(`topic-${name}`).checked).map(
    (name, at) => `${at + 1}. ${say(`topic.${name}.ask`)}`,
  );
  const opening = facts.length ? [say("prompt.facts"), ...facts] : [];
  setQuestion([...opening, say(asks.length ? "prompt.asks" : "prompt.general"), ...asks].join("\n"));
  $("builder").open = false;
  $("question").focus();
}

$("build").onclick = build;
watch([], () => {
  $("builder-fields").replaceChildren(...FIELDS.map(field));
  $("builder-topics").replaceChildren(...TOPICS.map(topic));
  showKept();
});
