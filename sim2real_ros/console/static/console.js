// Asks the console for its state, keeps the page up to date, and sends the buttons' requests.
import { STALE, fleetTab, headline, isStale, make, releasesTab, reportsTab, robotsTab } from "./panels.js";

const TABS = { robots: robotsTab, fleet: fleetTab, releases: releasesTab, reports: reportsTab };
const PATIENCE = 3, SHOWN = 8, STALE_ON_DISK = 5;
// For each request: its name, the words for success, and what in the target's own state shows that.
const REQUESTS = {
  stop: ["Stop", "Stopped", (it) => it.state === "stopped"],
  rollback: ["Roll back", "Rolled back", (it) => it.rolled_back],
  arm: ["Arm", "Armed", (it) => it.state === "driving"],
  episode_start: ["Start", "Started", (it) => it.episodes?.running],
  episode_success: ["Success", "Counted as a success", (it) => it.episodes?.last?.outcome === "success" && !it.episodes.running],
  episode_failure: ["Failure", "Counted as a failure", (it) => it.episodes?.last?.outcome === "failure" && !it.episodes.running],
  episode_abort: ["Abort", "Aborted", (it) => it.episodes && !it.episodes.running],
  pause: ["Pause", "Paused", (it) => it.status?.state === "paused"],
  revert: ["Revert", "Reverted", (it) => it.status?.state === "reverted"],
};
const UNDER_WAY = { stop: "stopping", arm: "starting" };
const byId = (id) => document.getElementById(id), now = () => performance.now() / 1000;
const tab = () => (Object.hasOwn(TABS, location.hash.slice(1)) ? location.hash.slice(1) : "robots");
let live = { robots: [], chosen: null, fleets: [] }, stored = null, heardAt = now(), isHeard = false, trouble = "";
let chosen = sessionStorage.getItem("robot"), requests = [], storedAt = now();

// Changes only what differs, so that a button stays under the finger that is pressing it.
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType === Node.TEXT_NODE) return void (old.data = fresh.data);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const ours = [...old.childNodes], theirs = [...fresh.childNodes];
  theirs.forEach((each, n) => (ours[n] ? patch(ours[n], each) : old.append(each)));
  ours.slice(theirs.length).forEach((each) => each.remove());
}

function say(element, words, kind = element.className) {
  if (element.textContent !== words) element.textContent = words;
  element.className = kind;
  element.hidden = !words;
}

// Only news from after the request can confirm it.
function outcome(request) {
  const { verb, namespace, name, at, failure } = request, [label, done, shows] = REQUESTS[verb];
  const target = (request.ofFleet ? live.fleets : live.robots).find((each) => each.namespace === namespace);
  const isNews = (heard) => heard?.age != null && heardAt - heard.age > at, refusal = target?.refusals[verb];
  if (isNews(target) && shows(target)) request.confirmedAt ??= now();
  if (request.confirmedAt) return now() - request.confirmedAt < SHOWN ? [`${done}: ${name} says so itself.`, "good"] : ["", ""];
  if (isNews(refusal)) return [`${name} refused: ${refusal.why}.`, "bad"];
  const isUnderWay = isNews(target) && !isStale(target, now() - heardAt) && target.state && target.state === UNDER_WAY[verb];
  if (isUnderWay) return [`${name} is ${target.state}.`, "warn"];
  if (failure || now() - at > PATIENCE) return [`${label} is NOT confirmed for ${name}. ${failure ?? "It does not answer."}`, "bad"];
  return [`${label} was sent to ${name}. It is not confirmed yet.`, "warn"];
}

function draw() {
  const since = now() - heardAt, robot = live.robots.find((each) => each.namespace === chosen);
  const [words, kind] = robot ? headline(robot, since) : [live.robots.length ? "Choose a robot" : "No robot", "quiet"];
  say(byId("robot-name"), robot?.name ?? "sim2real console");
  say(byId("headline"), words, kind);
  // Stop and Roll back stay on for a robot that is silent: it may still hear.
  byId("stop").disabled = !robot;
  byId("rollback").disabled = !robot || (!robot.has_candidate && !isStale(robot, since));
  byId("arm").disabled = !robot || isStale(robot, since) || robot.state !== "stopped";
  say(byId("offline"), since > STALE ? `No answer from the console for ${Math.floor(since + 0.1)} s. Nothing here is current. ${trouble}` : "");
  if (byId("arm").disabled && byId("yes").textContent === "Arm") byId("question").close();
  const results = requests.map(outcome), colour = ["bad", "warn", "good"].find((each) => results.some(([, it]) => it === each));
  say(byId("outcome"), results.map(([result]) => result).join(" ").trim(), `notice ${colour}`);
  for (const link of document.querySelectorAll("nav a")) link.toggleAttribute("aria-current", link.hash === `#${tab()}`);
  const seen = { ...live, chosen: live.chosen?.namespace === chosen ? live.chosen : null };
  const isOld = ["releases", "reports"].includes(tab()) && now() - storedAt > STALE_ON_DISK;
  if (isHeard) patch(byId("main"), make("main", { id: "main" }, TABS[tab()](seen, stored, isOld ? Infinity : since)));
}

async function ask(path, options = {}) {
  const response = await fetch(path, { signal: AbortSignal.timeout(1000 * PATIENCE), ...options });
  if (!response.ok) throw new RangeError(await response.text());
  return response;
}

async function send(verb, namespace, name, ofFleet = false) {
  // No other request hides a Stop that is not confirmed, nor what became of another robot's.
  const stays = (it) => !it.confirmedAt && (it.namespace !== namespace || (it.verb === "stop" && verb !== "stop" && verb !== "arm"));
  const ours = { verb, namespace, name, ofFleet, at: now() };
  requests = [...requests.filter(stays), ours];
  const sent = ask(`api/${verb}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ namespace }) });
  draw();
  await sent.catch((error) => (ours.failure = error instanceof RangeError ? error.message : "The console cannot be reached."));
}

// Not modal, so that Stop stays in reach.
function confirmThen(question, label, action) {
  byId("question-text").textContent = question;
  byId("yes").textContent = label;
  byId("yes").onclick = () => (byId("question").close(), action());
  byId("question").show();
}

function choose(namespace) {
  byId("question").close();
  sessionStorage.setItem("robot", (chosen = namespace));
  draw();
}

async function keepAsking(seconds, once) {
  for (;;) {
    await once().catch((error) => (trouble = error instanceof RangeError ? error.message : ""));
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  }
}

const nameOf = (namespace) => namespace.slice(1) || "the robot";
for (const verb of ["stop", "rollback"]) byId(verb).onclick = () => (byId("question").close(), send(verb, chosen, nameOf(chosen)));
byId("arm").onclick = () => {
  const namespace = chosen;
  confirmThen(`Arm ${nameOf(namespace)}? It goes to its start pose and begins to drive. Is everyone clear of it?`, "Arm", () => send("arm", namespace, nameOf(namespace)));
};
byId("no").onclick = () => byId("question").close();
document.addEventListener("click", ({ target }) => {
  const { robot, fleet, verb, episode } = target.closest("button")?.dataset ?? {};
  if (robot !== undefined) choose(robot);
  if (episode) send(episode, chosen, nameOf(chosen));
  if (verb === "pause") send(verb, fleet, "the coordinator", true);
  if (verb === "revert") confirmThen("Return every robot of this fleet to its previous bundle? That ends the rollout.", "Revert", () => send(verb, fleet, "the coordinator", true));
});
addEventListener("hashchange", draw);
history.replaceState(null, "", location.pathname + location.hash);
setInterval(draw, 100);
keepAsking(0.15, async () => {
  const query = new URLSearchParams({ ...(chosen !== null && { robot: chosen }), ...((tab() === "fleet" || requests.some((it) => it.ofFleet)) && { fleets: "" }) });
  // From the question, so that an answer that was slow is not taken for a fresh one.
  const askedAt = now();
  live = await (await ask(`api/live?${query}`)).json();
  [heardAt, isHeard, trouble] = [askedAt, true, ""];
  if (live.robots.length === 1 && chosen === null) choose(live.robots[0].namespace);
});
keepAsking(0.8, async () => ([stored, storedAt] = [await (await ask("api/stored")).json(), now()]));
