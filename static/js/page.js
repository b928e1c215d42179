// Small behaviours of every page: ages that tick, and menus that close.
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
// Ages count from the server's clock, since the reader's may be wrong.
const skew = Date.now() - Date.parse(document.body.dataset.now);

// Keep in step with `age` in apps/dashboard/text.py.
function age(moment) {
  const seconds = (Date.now() - skew - Date.parse(moment)) / 1000;
  if (Math.abs(seconds) < 5) return "just now";
  const [size, unit] = UNITS.find(([size]) => Math.abs(seconds) >= size);
  const span = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

setInterval(() => {
  for (const time of document.querySelectorAll("time[data-age]")) {
    const text = age(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}, 1000);

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
});

document.addEventListener("keydown", (event) => {
  const menu = event.key === "Escape" && document.querySelector(".menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});
