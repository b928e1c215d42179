// What every form does in the browser. The server does not rely on it: see apps/dashboard/submissions.py.

// The answer to a POST takes the address of its form's page, so that Back and reload open that page.
const { address } = document.body.dataset;
if (address) {
  for (const form of document.querySelectorAll("form[method=post]:not([action])")) form.setAttribute("action", location.href);
  history.replaceState(null, "", address);
}

// A page that Back brings out of memory has forms that were already sent.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// The second half of a double click could land on a button of the next page.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Signing in again, perhaps in another tab, replaces the CSRF token that this page was drawn with.
function renewCsrfToken({ formData }) {
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
  if (token && formData.has("csrfmiddlewaretoken")) formData.set("csrfmiddlewaretoken", token);
}
document.addEventListener("formdata", renewCsrfToken);
document.addEventListener("htmx:configRequest", ({ detail }) => renewCsrfToken(detail));

// What a failed request should have replaced describes other figures, so it must not stay.
for (const failure of ["responseError", "sendError", "timeout"]) {
  document.addEventListener(`htmx:${failure}`, ({ detail: { elt, target, xhr } }) => {
    if (elt.matches("[hx-swap=none]")) return;
    const notice = Object.assign(document.createElement("span"), { className: "text-bad" });
    const cause = new DOMParser().parseFromString(xhr.responseText, "text/html").getElementById("cause")?.textContent;
    const unexplained = `The server ${failure === "responseError" ? "answered with an error" : "did not answer"}.`;
    notice.textContent = `This could not be updated. ${cause ?? unexplained}`;
    target.replaceChildren(notice);
  });
}
