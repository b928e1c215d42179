// Loaded before the first paint, so that a chosen theme does not flash.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

document.addEventListener("click", (event) => {
  if (!event.target.closest("[data-switch-theme]")) return;
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (root.dataset.theme === system) {
    delete root.dataset.theme;
    localStorage.removeItem("theme");
  } else {
    localStorage.theme = root.dataset.theme;
  }
  document.dispatchEvent(new Event("theme-changed"));
});
