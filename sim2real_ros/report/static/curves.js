// The plots beside the robot, on one time axis.
const COLOURS = { policy: "#2563a8", incumbent: "#2563a8", candidate: "#e08a1e", operator: "#1d7a46", start: "#b8c4d0", stop: "#4a4f57" };
const INK = "#1f2933", RED = "#c0392b", GREY = "#8a94a0";
const UNITS = { tilt: "rad", tilt_rate: "rad/s", joint_speed: "rad/s", speed: "m/s", height: "m", divergence: "thresholds" };
const PLAIN = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "autosize" };

// Plotly reads tags in its labels, and these come from the user's files.
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("$", "&#36;");
const line = (name, x, y, color, style = {}) => (y.length ? [{ name, x, y, mode: "lines", hoverinfo: "x+y+name", line: { color, width: 1.4, ...style } }] : []);
const level = (name, x, value, color = RED) => (value ? line(name, [x[0], x.at(-1)], [value, value], color, { dash: "dot" }) : []);

function sourceOf(run, source) {
  return run.is_alone && source === "incumbent" ? "policy" : source;
}

// What has a limit: the envelope's quantities, the tilt of a fall, and a shadow run's divergence.
function limitsOf(run) {
  const found = new Map(run.quantities.map((each) => [each.name, { ...each, times: run.times }]));
  const [x, y] = run.orientation;
  if (run.fall_tilt && x.length && !found.has("tilt")) {
    const values = x.map((each, n) => (each === null ? null : Math.acos(Math.max(-1, 1 - 2 * (each ** 2 + y[n] ** 2)))));
    found.set("tilt", { name: "tilt", times: run.times, values, limits: [] });
  }
  if (run.divergence) found.set("divergence", { ...run.divergence, limits: run.divergence.times.map(() => run.divergence.limit) });
  return found;
}

function authorityPanel(run) {
  const end = run.times.at(-1), bars = new Map();
  const spans = run.authority.length ? run.authority : [[run.times[0], "incumbent"]];
  spans.forEach(([start, source], n) => {
    const name = sourceOf(run, source), until = spans[n + 1]?.[0] ?? end;
    if (until > start) bars.set(name, [...(bars.get(name) ?? []), start, until, null]);
  });
  const traces = [...bars].flatMap(([name, x]) => line(name, x, x.map((each) => (each === null ? null : 0)), COLOURS[name], { width: 16 }));
  return { title: "Who drove", weight: 0.2, traces: traces.map((each) => ({ ...each, hoverinfo: "name" })), axis: { visible: false } };
}

function limitPanel(run, { name, times, values, limits }) {
  const falls = { tilt: run.fall_tilt, height: run.fall_height }[name], fall = falls ? level("fall", times, falls) : [];
  const traces = [...line(name, times, values, INK), ...line("limit", times, limits, falls ? COLOURS.candidate : RED, { dash: "dot" }), ...fall];
  return { title: name.replace("_", " ") + (UNITS[name] ? `, ${UNITS[name]}` : ""), weight: 1, traces, axis: { rangemode: "tozero" } };
}

function channelPanel(run, channel) {
  const { times } = run, { measured, sent, incumbent, candidate } = channel;
  const traces = [
    ...line("sent", times, sent, "#c3cad3", { width: 4 }),
    ...line(sourceOf(run, "incumbent"), times, incumbent, COLOURS.incumbent, { width: 1 }),
    ...line("candidate", times, candidate, COLOURS.candidate, { width: 1 }),
    ...line("measured", times, measured, INK),
  ];
  return { title: `${asText(channel.name)}, ${channel.unit}`, weight: 1, traces };
}

function latencyPanel({ name, times, values, limit }) {
  const traces = [...line(name, times, values.map((each) => each && 1e3 * each), INK), ...level("deadline", times, limit && 1e3 * limit)];
  return { title: "Latency, ms", weight: 0.6, traces, axis: { rangemode: "tozero" } };
}

function drawPanels(element, run, panels, height, range) {
  const gap = 40 / height, unit = (1 - gap * (panels.length - 1)) / panels.reduce((sum, each) => sum + each.weight, 0);
  const marks = run.events.map(({ time, kind }) => ({
    type: "line", x0: time, x1: time, yref: "paper", y0: 0, y1: 1, line: { color: kind === "fall" ? RED : GREY, width: 1, dash: "dash" },
  }));
  const layout = {
    height: height + 70, margin: { l: 44, r: 8, t: 30, b: 40 }, font: { family: "system-ui, sans-serif", size: 11, color: INK },
    xaxis: { anchor: "free", position: 0, title: { text: "seconds", standoff: 2 }, range: [...range], zeroline: false, showgrid: false },
    shapes: marks, annotations: [], showlegend: true, hovermode: "closest",
  };
  let top = 1;
  const traces = panels.flatMap((panel, n) => {
    const id = n ? n + 1 : "", bottom = Math.max(top - panel.weight * unit, 0), above = { y: top, yanchor: "bottom" };
    layout[`yaxis${id}`] = { domain: [bottom, top], fixedrange: true, gridcolor: "#eef1f4", zerolinecolor: "#dde2e8", ...panel.axis };
    layout[`legend${id}`] = { orientation: "h", x: 1, xanchor: "right", ...above, font: { size: 10 }, bgcolor: "rgba(0,0,0,0)" };
    layout.annotations.push({ text: `<b>${panel.title}</b>`, xref: "paper", yref: "paper", x: 0, xanchor: "left", ...above, yshift: 14, showarrow: false });
    top = bottom - gap;
    return panel.traces.map((each) => ({ ...each, yaxis: `y${id}`, legend: `legend${id}` }));
  });
  return Plotly.react(element, traces, layout, PLAIN);
}
