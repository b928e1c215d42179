// What is typed into a form stays in this tab until it is saved or discarded, and comes back with its page.
// A draft maps each edited field to its value, and to the value that the page had.
const { account, address } = document.body.dataset;
const SENT = "sent-draft";
const CREDENTIALS_IN_ADDRESS = /:\S*@/;

const formsWithDrafts = () => [...document.querySelectorAll("form[method=post]")].filter((form) => !form.closest("[data-no-draft]"));
const keyOf = (form) => `draft ${account} ${location.pathname} ${new URL(form.getAttribute("action") ?? "", location).pathname}`;
const read = (form) => JSON.parse(sessionStorage[keyOf(form)] ?? "{}");

function fieldsOf(form) {
  const unkept = "[type=hidden], [type=password], [type=file], [autocomplete], :disabled";
  return [...form.querySelectorAll("input, select, textarea")].filter((field) => !field.matches(unkept));
}

// A field in a `data-row` is known by that row's name, since its number differs from page to page.
const rowOf = (field) => field.closest("[data-row]")?.dataset.row;
function nameOf(field) {
  const name = rowOf(field) === undefined ? field.name : field.name.replace(/^\w+-/, "");
  return JSON.stringify([rowOf(field), name, field.type === "radio" && field.value]);
}

const isTicked = (field) => ["checkbox", "radio"].includes(field.type);
const valueOf = (field) => (isTicked(field) ? field.checked : field.value);
function drawnValueOf(field) {
  if (field.options) return (field.querySelector("[selected]") ?? field.options[0]).value;
  return isTicked(field) ? field.defaultChecked : field.defaultValue;
}

function remember(form) {
  const draft = read(form);
  for (const field of fieldsOf(form)) {
    const [name, value] = [nameOf(field), valueOf(field)];
    // The answer to a POST is drawn with what was typed, which may still be unsaved.
    const was = address && name in draft ? draft[name].was : drawnValueOf(field);
    if (value === was || CREDENTIALS_IN_ADDRESS.test(value)) delete draft[name];
    else draft[name] = { value, was, row: rowOf(field) };
  }
  sessionStorage[keyOf(form)] = JSON.stringify(draft);
}

// Rows that were edited on another page of the list are saved with this one, so the server must draw them.
function askForMissingRows(form, draft) {
  const url = new URL(location);
  const known = new Set([...fieldsOf(form).map(rowOf), ...url.searchParams.getAll("also")]);
  const missing = new Set(Object.values(draft).map(({ row }) => row).filter((row) => row && !known.has(row)));
  for (const row of missing) url.searchParams.append("also", row);
  if (missing.size) location.replace(url);
}

function restore(form) {
  const draft = read(form);
  if (form.querySelector(".pager")) askForMissingRows(form, draft);
  const edited = fieldsOf(form).filter((field) => nameOf(field) in draft && draft[nameOf(field)].value !== drawnValueOf(field));
  if (!edited.length) return;
  const outdated = edited.filter((field) => draft[nameOf(field)].was !== drawnValueOf(field));
  for (const field of edited) field[isTicked(field) ? "checked" : "value"] = draft[nameOf(field)].value;
  for (const field of edited) field.dispatchEvent(new Event("input", { bubbles: true }));
  form.prepend(noticeOf(outdated));
}

function noticeOf(outdated) {
  const news = outdated.map((field) => `“${field.labels[0].textContent.trim()}” has meanwhile become ${drawnValueOf(field) || "empty"}. `);
  const notice = Object.assign(document.createElement("p"), { className: `draft notice ${news.length ? "warn" : "info"}`, role: "status" });
  const discard = Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: "Discard it" });
  discard.dataset.discard = "";
  notice.append(`What you typed here earlier is back, and is not saved yet. ${news.join("")}`, discard);
  return notice;
}

function keepDrafts() {
  // A sent form's outcome may come several pages later: after a question, or an error.
  const isSaved = document.querySelector("[data-saved]");
  if (isSaved) sessionStorage.removeItem(sessionStorage[SENT]);
  if (isSaved || !address) sessionStorage.removeItem(SENT);

  // Late, so that htmx is listening and a live preview follows.
  if (!address) document.addEventListener("DOMContentLoaded", () => formsWithDrafts().forEach(restore));
  document.addEventListener("input", ({ target: { form } }) => formsWithDrafts().includes(form) && remember(form));
  document.addEventListener("submit", ({ target: form, defaultPrevented }) => {
    if (defaultPrevented) return;
    if (form.matches("[data-discard-drafts]")) sessionStorage.clear();
    else if (!form.matches("#confirm")) sessionStorage[SENT] = keyOf(form);
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-discard]")) sessionStorage.removeItem(keyOf(target.closest("form")));
  });
}

if (account) keepDrafts();
