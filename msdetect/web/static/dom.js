// Building the page. Strings only ever become text nodes, so no name or reply can become markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function showError(error) {
  $("alert").firstElementChild.textContent = error.message;
  $("alert").hidden = false;
}

/** A handler that clears the last message and shows its own failure. A double click runs it once. */
export function action(handler) {
  let isRunning = false;
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    if (isRunning || (event?.type === "click" && event.detail > 1)) return;
    isRunning = $("alert").hidden = true;
    try {
      await handler(event);
    } catch (error) {
      showError(error);
    } finally {
      isRunning = false;
    }
  };
}

/** Refill a list of [value, text]. One that is unchanged is left alone, since it may be open. */
export function fillSelect(select, options, chosen = select.value) {
  const listed = [...select.options].map((option) => [option.value, option.text]);
  if (JSON.stringify(listed) !== JSON.stringify(options)) {
    select.replaceChildren(...options.map(([value, text]) => element("option", { value }, text)));
  }
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

export function choice(title, detail, isCurrent, handler) {
  const properties = { onclick: action(handler), ariaCurrent: String(isCurrent) };
  return element("button", properties, element("span", {}, title), element("small", {}, detail));
}

export function checkbox(text, properties) {
  const box = element("input", { type: "checkbox", ...properties });
  return element("label", { className: "check" }, box, element("span", {}, text));
}

export function fillTable(table, headings, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  table.replaceChildren(line("th", headings), ...rows.map((cells) => line("td", cells)));
}

export const button = (text, handler) => element("button", { type: "button", onclick: action(handler) }, text);
export const warning = (...content) => element("p", { className: "warning" }, ...content);
export const numberIn = (id) => ($(id).value === "" || !$(id).validity.valid ? null : Number($(id).value));
export const fileName = (path) => path.split(/[/\\]/).pop();
