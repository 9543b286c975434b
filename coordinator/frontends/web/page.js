"use strict";
// Everything from the cluster goes into the page as text nodes, never as markup.

const SVG_TAGS = new Set(["svg", "g", "rect", "text", "path", "line", "title"]);

function h(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

// Numbers and small parts.

function scaled(value, base, units) {
  const power = Math.min(Math.floor(Math.log(Math.max(value, 1)) / Math.log(base)), units.length - 1);
  return (power ? (value / base ** power).toFixed(1) : value) + units[power];
}
const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const count = (value) => scaled(value, 1000, ["", "k", "M", "G", "T"]);
const clip = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);

function seconds(value) {
  if (value === null) return "–";
  if (value < 1) return `${Math.round(value * 1000)} ms`;
  return value < 120 ? `${value.toFixed(1)} s` : `${Math.floor(value / 60)} min ${Math.floor(value % 60)} s`;
}

const badge = (state, tone = state) => h("span", { class: `badge ${tone}` }, state);
const faint = (...text) => h("span", { class: "faint" }, text);
const wrap = (...content) => h("div", { class: "wrap" }, content);
const card = (title, ...content) => h("section", {}, h("h2", {}, title), content);
const jobLink = (id) => h("a", { href: `#/jobs/${id}` }, id);
const logLink = (id) => h("a", { href: `#/logs/${id}` }, id);

function meter(used, total, label) {
  const level = h("div", {});
  level.style.width = `${(100 * used) / total}%`;
  return [h("span", { class: "meter" }, level), label];
}

function table(headings, rows, ifEmpty) {
  if (!rows.length) return faint(ifEmpty);
  const line = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return h("table", {}, line("th", headings), rows.map((row) => line("td", row)));
}

// The REST API.

class Unauthorized extends Error {}

async function call(path, method = "GET") {
  const response = await fetch(`api/v1/${path}`, { method, headers: { Authorization: `Bearer ${sessionStorage.secret}` } });
  if (response.status === 401) throw new Unauthorized();
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}
const get = async (path) => (await call(path)).json();

function action(label, path, question) {
  const onclick = async () => {
    if (question && !confirm(question)) return;
    await call(path, "POST").then(refresh, (error) => alert(error.message));
  };
  return h("button", { class: question ? "danger" : "", onclick }, label);
}

// The cluster.

function nodeTable(nodes) {
  const rows = nodes.map((node) => [
    node.name,
    badge(node.state, node.state === "RUNNING" ? "HEALTHY" : node.state),
    meter(node.cores_used, node.cores, `${node.cores_used} / ${node.cores}`),
    meter(node.memory_used_bytes, node.memory_bytes, `${bytes(node.memory_used_bytes)} / ${bytes(node.memory_bytes)}`),
    node.http,
    node.version,
    wrap(node.problem || (node.drained && "drained") || (node.excluded && "excluded for failures")),
  ]);
  return table(["Name", "State", "Cores", "Memory", "Address", "Version", ""], rows, "No agent has registered.");
}

function jobTable(jobs, ifEmpty) {
  const rows = jobs.map((job) => [
    jobLink(job.id),
    wrap(job.name),
    job.user,
    badge(job.state),
    job.queue,
    new Date(job.submitted_at).toLocaleString(),
    seconds(job.seconds),
    wrap(faint(job.waiting_for || clip(job.error?.message.split("\n")[0] ?? "", 110))),
  ]);
  return table(["Job", "Name", "User", "State", "Queue", "Submitted", "Time", ""], rows, ifEmpty);
}

function containerTable(containers) {
  const rows = containers.map((each) => [
    logLink(each.id),
    each.node,
    badge(each.state),
    each.running ? `block ${each.running.block}, task ${each.running.task}` : faint(each.end_reason ?? "idle"),
    meter(each.peak_memory_bytes, each.memory_bytes, `${bytes(each.peak_memory_bytes)} / ${bytes(each.memory_bytes)}`),
    !each.ended_at &&
      h("div", { class: "row" }, action("Restart", `containers/${each.id}/restart`), action("Kill", `containers/${each.id}/kill`, `Kill container ${each.id}?`)),
  ]);
  return table(["Container and log", "Node", "State", "Doing", "Peak memory", ""], rows, "None.");
}

async function clusterView() {
  const [nodes, jobs] = await Promise.all([get("nodes"), get("jobs?limit=200")]);
  return [
    card("Nodes", nodeTable(nodes)),
    card("Running and queued", jobTable(jobs.filter((job) => !job.ended_at), "Nothing is running.")),
    card("Past jobs", jobTable(jobs.filter((job) => job.ended_at), "None yet.")),
  ];
}

// A job.

const BOX = { width: 214, height: 88, gapX: 44, gapY: 14 };

/** A block goes one column to the right of its last input, and as near to that input's row as there is room. */
function placeBlocks(blocks) {
  const places = new Map();
  const taken = new Set();
  for (const block of blocks) {
    const inputs = block.inputs.map((id) => places.get(id)).sort((a, b) => b.column - a.column);
    const place = { column: inputs.length ? inputs[0].column + 1 : 0, row: inputs[0]?.row ?? 0 };
    while (taken.has(`${place.column} ${place.row}`)) place.row++;
    taken.add(`${place.column} ${place.row}`);
    places.set(block.id, { ...place, x: 1 + place.column * (BOX.width + BOX.gapX), y: 1 + place.row * (BOX.height + BOX.gapY) });
  }
  return places;
}

function blockGraph(blocks) {
  const places = placeBlocks(blocks);
  const edges = blocks.flatMap((block) =>
    block.inputs.map((input) => {
      const [from, to] = [places.get(input), places.get(block.id)];
      const [x, y, endY] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
      return h("path", { class: "edge", d: `M${x} ${y}C${x + 30} ${y} ${to.x - 30} ${endY} ${to.x} ${endY}m-6 -4l6 4l-6 4` });
    }),
  );
  const inner = BOX.width - 20;
  const boxes = blocks.map((block) =>
    h(
      "g",
      { class: `block ${block.state}`, transform: `translate(${places.get(block.id).x} ${places.get(block.id).y})` },
      h("title", {}, `${block.operators}\n${block.output}`),
      h("rect", { class: "box", width: BOX.width, height: BOX.height, rx: 7 }),
      h("text", { class: "strong", x: 10, y: 19 }, `Block ${block.id}`),
      h("text", { class: "faint", x: BOX.width - 10, y: 19, "text-anchor": "end" }, `${block.tasks_succeeded} / ${block.tasks} tasks`),
      h("rect", { class: "track", x: 10, y: 27, width: inner, height: 6, rx: 3 }),
      h("rect", { class: "fill", x: 10, y: 27, width: block.tasks ? (inner * block.tasks_succeeded) / block.tasks : inner, height: 6, rx: 3 }),
      h("text", { class: "faint", x: 10, y: 54 }, clip(block.operators.replace(/ \(.*\)/, "").split(" → ").slice(-2).join(" → "), 30)),
      h("text", { x: 10, y: 74 }, `${count(block.rows_in)} → ${count(block.rows_out)} rows, ${bytes(block.bytes_out)}`),
    ),
  );
  const extent = (axis, size) => Math.max(...[...places.values()].map((place) => place[axis])) + size + 2;
  return h("svg", { width: extent("x", BOX.width), height: extent("y", BOX.height) }, edges, boxes);
}

function isStraggler(attempt, attempts) {
  const times = attempts.filter((each) => each.block === attempt.block && each.state === "SUCCEEDED").map((each) => each.seconds);
  return times.length > 1 && attempt.seconds > 1 + 2 * times.sort((a, b) => a - b)[times.length >> 1];
}

function timeline(job) {
  const [left, width, rowHeight] = [150, 1080, 24];
  const lanes = [...new Set(job.attempts.map((attempt) => `${attempt.node}  ${attempt.container}`))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const x = (time) => left + (width * time) / job.seconds;
  const bottom = lanes.length * rowHeight;
  const bars = job.attempts.map((attempt) => {
    const start = (new Date(attempt.started_at) - new Date(job.submitted_at)) / 1000;
    const y = lanes.indexOf(`${attempt.node}  ${attempt.container}`) * rowHeight;
    const length = Math.max(x(attempt.seconds) - left - 1, 2);
    const slow = attempt.seconds > 1 && isStraggler(attempt, job.attempts);
    const notes = [attempt.state, seconds(attempt.seconds), attempt.speculative && "speculative", slow && "straggler", attempt.error?.message];
    return h(
      "g",
      { class: `attempt ${attempt.speculative ? "SPECULATIVE" : attempt.state}` },
      h("title", {}, `Block ${attempt.block}, task ${attempt.task}: ${notes.filter(Boolean).join(", ")}`),
      h("rect", { class: slow ? "fill STRAGGLER" : "fill", x: x(start), y: y + 3, width: length, height: rowHeight - 6, rx: 3 }),
      length > 34 && h("text", { class: "inside", x: x(start) + 4, y: y + 16 }, `${attempt.block}.${attempt.task}`),
    );
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => [
    h("line", { class: "grid", x1: left + width * part, x2: left + width * part, y1: 0, y2: bottom }),
    h("text", { class: "faint", x: left + width * part, y: bottom + 14, "text-anchor": part < 1 ? "middle" : "end" }, seconds(job.seconds * part)),
  ]);
  const labels = lanes.map((lane, row) => h("text", { x: 0, y: row * rowHeight + 16 }, clip(lane, 22)));
  return [
    h("svg", { viewBox: `0 0 ${left + width + 2} ${bottom + 24}`, width: "100%" }, ticks, labels, bars),
    h("div", { class: "row" }, ["RUNNING", "SUCCEEDED", "FAILED", "KILLED", "SPECULATIVE"].map((state) => badge(state)), faint("Bars are block.task; stragglers are outlined.")),
  ];
}

function blockTable(blocks) {
  const rows = blocks.map((block) => [
    block.id,
    wrap(block.operators, h("div", { class: "faint" }, [block.output, ...block.decisions].join(" · ")), block.fallback && h("div", { class: "notice" }, `One task: ${block.fallback.message}`)),
    `${block.attempts} / ${block.tasks}`,
    seconds(block.seconds),
    bytes(block.spill_bytes),
    block.skew.toFixed(2),
  ]);
  return table(["Block", "Work and choices", "Attempts / tasks", "Time", "Spill", "Skew"], rows, "");
}

function errorCard({ error, failure }) {
  const site = failure.container && [[failure.statement, `${failure.block}.${failure.task}`, failure.attempts, failure.node, logLink(failure.container), bytes(failure.peak_memory_bytes), wrap(failure.fragment)]];
  return h(
    "section",
    { class: "error" },
    h("h2", {}, error.code),
    h("pre", {}, error.message),
    site && table(["Statement", "Task", "Attempts", "Node", "Log", "Peak memory", "Fragment"], site),
  );
}

async function jobView(id) {
  const [job, containers] = await Promise.all([get(`jobs/${id}`), get("containers?all=true")]);
  const preview = job.result_rows !== null && (await call(`jobs/${id}/result?format=table&limit=20`).then((response) => response.text(), (error) => error.message));
  const given = Object.entries({ ...job.settings, ...job.params }).map(([key, value]) => `${key} = ${value}`);
  return [
    h(
      "div",
      { class: "row" },
      h("h1", {}, job.name || job.id),
      badge(job.state),
      faint([job.id, `user ${job.user}`, `queue ${job.queue}`, seconds(job.seconds), job.waiting_for && `waiting: ${job.waiting_for}`].filter(Boolean).join(" · ")),
      !job.ended_at && action("Kill job", `jobs/${id}/kill`, `Kill job ${id}?`),
    ),
    job.error && errorCard(job),
    job.blocks.length > 0 && card("Blocks", blockGraph(job.blocks)),
    job.attempts.length > 0 && card("Attempts by container", timeline(job)),
    card("Containers", containerTable(containers.filter((each) => each.job === id))),
    preview && card(`Result: ${count(job.result_rows)} row(s)`, h("pre", {}, preview)),
    job.blocks.length > 0 && card("Plan", blockTable(job.blocks)),
    card("SQL", h("pre", {}, job.sql), given.length > 0 && h("pre", { class: "faint" }, given.join("\n"))),
  ];
}

async function logView(id) {
  const log = card(`Log of container ${id}`, h("pre", {}, (await get(`containers/${id}/logs`)).text));
  log.lastChild.style.maxHeight = "none";
  return [log];
}

// The frame.

const notice = h("span", { class: "notice" });
const main = h("main", {});
document.body.append(h("header", {}, h("a", { href: "#/" }, "Bobbin"), notice), main);

function askForSecret() {
  if (main.querySelector("form")) return;
  const field = h("input", { type: "password", autofocus: "", "aria-label": "Secret" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.secret = field.value.trim();
    refresh();
  };
  const form = h("form", { class: "row", onsubmit }, field, h("button", {}, "Open"));
  main.replaceChildren(card("Your token, or the cluster's secret", h("p", { class: "faint" }, "Paste what `bobbin user add` printed, or the content of the coordinator's secret_file. It is kept in this tab only."), form));
}

let shownRoute = null;
let isPressing = false;

async function refresh() {
  if (!sessionStorage.secret) return askForSecret();
  const route = location.hash;
  const [, kind, id] = route.match(/^#\/(jobs|logs)\/([\w-]+)$/) ?? [];
  try {
    const next = h("main", {}, await (kind === "jobs" ? jobView(id) : kind === "logs" ? logView(id) : clusterView()));
    notice.textContent = "";
    // Redrawing would undo a selection, swallow a click or reset scrolling, so only what changed is redrawn.
    if (route !== location.hash || (route === shownRoute && (isPressing || !getSelection().isCollapsed))) return;
    const parts = [...next.children];
    if (route !== shownRoute || parts.length !== main.children.length) main.replaceChildren(...parts);
    else parts.forEach((part, index) => part.isEqualNode(main.children[index]) || main.children[index].replaceWith(part));
    shownRoute = route;
  } catch (error) {
    notice.textContent = error instanceof Unauthorized ? "That is not the secret." : error.message;
    if (!(error instanceof Unauthorized)) return;
    delete sessionStorage.secret;
    shownRoute = null;
    askForSecret();
  }
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, 1000);
}

onhashchange = refresh;
onpointerdown = () => (isPressing = true);
onpointerup = onpointercancel = () => (isPressing = false);
keepFresh();
