// The chat with the assistant, and setting the assistant up.

import { address, remove, request } from "./api.js";
import { $, action, element, warning } from "./dom.js";
import { command, keep } from "./field.js";
import { visibleArea } from "./map.js";
import { refreshProject, state, watch } from "./state.js";
import { language, say } from "./words.js";

export function setQuestion(text) {
  $("question").value = text;
  keep({ question: text });
}

const ask = action(async () => {
  const content = $("question").value.trim();
  if (!content || state.answering || $("send").disabled) return;
  await command("/chat", { content, language, view: $("view").value, area: visibleArea() });
  setQuestion("");
});

async function setUp() {
  const [url, model, key] = ["url", "model", "key"].map((name) => $(`assistant-${name}`).value);
  await request("PUT", address("assistant/setup"), { url, model, key });
  $("assistant-key").value = "";
  $("ask-setup").open = false;
  await refreshProject();
}

function renderChat() {
  const { chat, answering } = state;
  const bubbles = chat.flatMap(({ role, content, notice }, index) => {
    const isGrowing = answering && index === chat.length - 1;
    return [
      (content || isGrowing) && element("p", { className: role }, content),
      notice && !isGrowing && warning(notice),
    ];
  });
  $("chat").replaceChildren(...bubbles.filter(Boolean));
  $("send").hidden = answering;
  $("stop").hidden = !answering;
  if (state.tab === "ask" && chat.length) $("ask-form").scrollIntoView({ block: "nearest" });
}

function renderSetup() {
  const assistant = state.project?.assistant;
  $("ask-setup").open ||= Boolean(state.project) && !assistant;
  $("ask-privacy").textContent = assistant ? say("ask.privacy", assistant) : say("ask.not-set-up");
  $("assistant-url").value ||= assistant?.url ?? "";
  $("assistant-model").value ||= assistant?.model ?? "";
  $("assistant-key").placeholder = say(assistant?.has_key ? "ask.key-kept" : "ask.no-key");
  $("assistant-forget").hidden = !assistant;
  $("send").disabled = !assistant || !state.scene?.ready;
}

$("ask-form").onsubmit = ask;
$("question").onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && ask();
$("stop").onclick = action(() => command("/chat", undefined, "DELETE"));
$("new-chat").onclick = action(
  () => confirm(say("ask.confirm-new")) && command("/chat", undefined, "DELETE", { clear: true }),
);
$("assistant-form").onsubmit = action(setUp);
$("assistant-forget").onclick = action(() => remove("assistant/setup").then(refreshProject));
watch(["chat", "answering", "tab"], renderChat);
watch(["project", "scene"], renderSetup);
