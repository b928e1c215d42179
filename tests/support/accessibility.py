"""Checks the page that is open: axe in light and dark, that it fits a phone, and its tables a laptop."""

from axe_playwright_python.base import AXE_SCRIPT

DESK, PHONE = {"width": 1360, "height": 900}, {"width": 375, "height": 800}
LAPTOP = {"width": 1280 - 15, "height": 800}  # less a scroll bar, which headless Chromium leaves out
READY = """() => [...document.querySelectorAll(".plot")].every((plot) => plot.querySelector(".main-svg"))
  && !document.querySelector("[hx-trigger=load], [data-complete=no]")"""
# Without this, each change of size or theme would draw the charts again, and a refresh would undo THIN.
FREEZE = """() => {
  document.getElementById("refresher")?.remove();
  for (const chart of document.querySelectorAll("[data-figure]")) {
    delete chart.dataset.figure;
    Plotly.purge(chart.querySelector(".plot"));
  }
}"""
# axe takes its time over each element, so only one row of each shape stays.
THIN = """() => {
  for (const list of document.querySelectorAll("tbody, .feed, .events, select, datalist, .cells")) {
    const shapes = new Set();
    for (const row of [...list.children]) {
      const shape = [row, ...row.querySelectorAll("*")].map((one) => one.tagName + one.className).join();
      if (shapes.has(shape)) row.remove();
      shapes.add(shape);
    }
  }
}"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
# A chart's own table has a column for each series, however many there are, so it may scroll.
CLIPPED = """() => [...document.querySelectorAll(".table-scroll:not(.chart *)")]
  .filter((box) => box.scrollWidth > box.clientWidth)
  .map((box) => `#${box.closest("[id]").id} clips its table by ${box.scrollWidth - box.clientWidth} px`)"""
AXE = """async (options) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...options });
  return violations.map((violation) => `${violation.id}: ${violation.nodes[0].target}`);
}"""


def clipped_tables(page):
    page.wait_for_function(READY)
    page.evaluate(FREEZE)
    page.set_viewport_size(LAPTOP)
    return page.evaluate(CLIPPED)


def faults(page):
    found = clipped_tables(page)
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    found += ["wider than a phone"] if page.evaluate(OVERFLOW) > 0 else []
    page.evaluate(THIN)
    page.evaluate(AXE_SCRIPT)
    found += page.evaluate(AXE, {"runOnly": ["color-contrast", "scrollable-region-focusable"]})
    page.set_viewport_size(DESK)
    page.emulate_media(color_scheme="light")
    return [f"{page.url}: {fault}" for fault in found + page.evaluate(AXE, {})]
