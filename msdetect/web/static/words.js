// The page's two languages.

let words = {};
export let language;

export async function setLanguage(chosen) {
  words = await (await fetch(`/static/${chosen}.json`)).json();
  language = chosen;
  document.documentElement.lang = chosen === "zh" ? "zh-CN" : "en";
  for (const node of document.querySelectorAll("[data-say]")) node.textContent = say(node.dataset.say);
  for (const node of document.querySelectorAll("[data-say-placeholder]")) {
    node.placeholder = node.ariaLabel = say(node.dataset.sayPlaceholder);
  }
}

export const sayOr = (key, otherwise) => words[key] ?? otherwise;
export const say = (key, values = {}) => sayOr(key, key).replace(/\{(\w+)\}/g, (_, name) => values[name]);

export const number = (value, digits = 0, signDisplay = "auto") =>
  value == null ? "–" : value.toLocaleString(language, { maximumFractionDigits: digits, signDisplay });

export const dateAndTime = (time) =>
  new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
