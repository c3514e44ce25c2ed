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

/** A handler that clears the last message, and shows its own failure. */
export const action = (handler) => async (event) => {
  if (event?.type === "submit") event.preventDefault();
  $("alert").hidden = true;
  try {
    await handler(event);
  } catch (error) {
    showError(error);
  }
};

/** Refill a list of [value, text], keeping the choice if it is still there. */
export function fillSelect(select, options, chosen = select.value) {
  select.replaceChildren(...options.map(([value, text]) => element("option", { value }, text)));
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

export function choice(title, detail, isCurrent, handler) {
  const properties = { onclick: action(handler), ariaCurrent: String(isCurrent) };
  return element("button", properties, element("span", {}, title), element("small", {}, detail));
}

export function fillTable(table, headings, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  table.replaceChildren(line("th", headings), ...rows.map((cells) => line("td", cells)));
}

export const warning = (text) => element("p", { className: "warning" }, text);
export const numberIn = (id) => ($(id).value === "" || !$(id).validity.valid ? null : Number($(id).value));
export const fileName = (path) => path.split("/").pop();
