// Draws the figures that apps/dashboard/charts/figures.py builds. Plotly loads only where there is one.
const drawn = new WeakMap();
let loading;

function loadPlotly() {
  loading ??= new Promise((onload, onerror) => {
    const src = document.querySelector("meta[name=plotly]").content;
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
  return loading;
}

// Plotly cannot read `var(--name)`, so the browser works out each colour for the current theme.
function resolve(colour) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = colour;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

function parseFigure(json) {
  return JSON.parse(json, (key, value) => {
    if (!key.endsWith("color")) return value;
    return Array.isArray(value) ? value.map((item) => (typeof item === "string" ? resolve(item) : item)) : resolve(value);
  });
}

function theme() {
  const [text, muted, line, surface] = ["text", "muted", "line", "surface"].map((name) => resolve(`var(--${name})`));
  const axis = { gridcolor: line, linecolor: line, zerolinecolor: line, automargin: true, ticklabelstandoff: 4 };
  axis.title = { standoff: 10, font: { size: 12 } };
  return {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: muted },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 8, r: 8, t: 8, b: 8 },
      xaxis: axis,
      yaxis: axis,
      legend: { orientation: "h", traceorder: "normal", x: 0, yref: "container", y: 1, yanchor: "top" },
      hoverlabel: { bgcolor: surface, bordercolor: line, font: { color: text }, namelength: 40 },
    },
  };
}

async function draw({ again = false } = {}) {
  for (const chart of document.querySelectorAll("[data-figure]")) {
    await loadPlotly();
    const plot = chart.querySelector(".plot");
    const json = chart.dataset.figure;
    if (drawn.get(plot) === json && !again) continue;
    drawn.set(plot, json);
    const { data, layout } = parseFigure(json);
    plot.style.height = `${layout.height}px`;
    // The reader's zoom lasts for as long as `uirevision` stays the same.
    const kept = { template: theme(), uirevision: location.search || "all", height: undefined };
    Plotly.react(plot, data, { ...layout, ...kept }, { responsive: true, displayModeBar: false });
  }
}

draw();
document.addEventListener("page-refreshed", () => draw());
document.addEventListener("htmx:afterSettle", () => draw());
document.addEventListener("theme-changed", () => draw({ again: true }));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw({ again: true }));
