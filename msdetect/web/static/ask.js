// The chat with the assistant.

import { address, request } from "./api.js";
import { $, action, element, warning } from "./dom.js";
import { visibleArea } from "./map.js";
import { withEmergence } from "./report.js";
import { aboutResult, state, watch } from "./state.js";
import { language, say, sayOr } from "./words.js";

let turns = [];
let asking = null;
let chatOf = null;

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function stream(messages, bubble, signal) {
  const about = state.result && withEmergence(aboutResult());
  const question = { ...state.scene.key, messages, about, language, view: $("view").value, area: visibleArea() };
  for await (const { text, error, code } of events(await request("POST", address("assistant"), question, signal))) {
    if (error) throw new Error(sayOr(`assistant.${code}`, error));
    bubble.append(text);
    $("ask-form").scrollIntoView({ block: "nearest" });
  }
}

async function ask() {
  const [content, history] = [$("question").value.trim(), turns];
  if (!content || asking || $("send").disabled) return;
  const [asked, bubble] = [element("p", { className: "user" }, content), element("p", { className: "assistant" })];
  $("chat").querySelector(".warning")?.remove();
  $("chat").append(asked, bubble);
  $("question").value = "";
  asking = new AbortController();
  render();
  await stream([...history, { role: "user", content }], bubble, asking.signal).catch((error) => {
    if (!asking.signal.aborted) $("chat").append(warning(error.message));
  });
  if (bubble.textContent) {
    history.push({ role: "user", content }, { role: "assistant", content: bubble.textContent });
  } else {
    asked.remove();
    bubble.remove();
    $("question").value ||= content; // Ready to be sent again.
  }
  asking = null;
  render();
}

function newChat() {
  asking?.abort();
  turns = [];
  $("chat").replaceChildren();
}

function render() {
  const assistant = state.project?.assistant;
  if (chatOf !== state.scene?.version) newChat();
  chatOf = state.scene?.version;
  $("ask-setup").hidden = Boolean(assistant);
  $("ask-privacy").textContent = assistant ? say("ask.privacy", assistant) : "";
  $("send").disabled = !assistant || !state.scene?.ready;
  $("send").hidden = Boolean(asking);
  $("stop").hidden = !asking;
}

$("ask-form").onsubmit = action(ask);
$("question").onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && ask();
$("stop").onclick = () => asking.abort();
$("new-chat").onclick = newChat;
watch(["project", "scene"], render);
