// Refresh in place: htmx asks for the page again, and the server answers 204 while its stamp stands.
import { patch } from "./patch.js";

const INTERVAL_MS = 2000;
const TYPING_MS = 250;
const page = document.getElementById("page");
const refresher = document.getElementById("refresher");

function onRefresher(name, handle) {
  refresher.addEventListener(`htmx:${name}`, (event) => handle(event.detail));
}

async function keepFresh() {
  let shownUrl = location.href;
  const refresh = () => document.hidden || htmx.trigger(refresher, "refresh");

  onRefresher("configRequest", (request) => {
    request.path = location.pathname + location.search;
    request.headers["X-Stamp"] = location.href === shownUrl ? page.dataset.stamp : "none";
  });
  onRefresher("afterRequest", ({ xhr }) => {
    document.getElementById("offline").hidden = xhr.status > 0 && xhr.status < 500;
    if (xhr.status < 200 || xhr.status === 204 || xhr.status >= 500) return;
    const fresh = new DOMParser().parseFromString(xhr.responseText, "text/html").getElementById("page");
    // Signed out, or what the page showed is gone: let the server say so.
    if (!fresh?.dataset.stamp) return location.reload();
    shownUrl = xhr.responseURL + location.hash;
    patch(page, fresh);
    htmx.process(page);
    document.dispatchEvent(new Event("page-refreshed"));
  });

  let typing;
  document.addEventListener("input", ({ target: { form } }) => {
    if (!form?.matches(".filters")) return;
    clearTimeout(typing);
    typing = setTimeout(() => {
      const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
      history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
      refresh();
    }, TYPING_MS);
  });

  document.addEventListener("visibilitychange", refresh);
  // Uneven, so that a page that a busy server puts off does not meet the same busy moment every time.
  const pause = () => new Promise((wake) => setTimeout(wake, INTERVAL_MS * (0.8 + 0.4 * Math.random())));
  for (;;) await pause().then(refresh);
}

if (refresher) keepFresh();
