// What each tab shows. Text only ever goes into text nodes, so markup in a name stays text.
export const STALE = 0.9, LOST = 3;
const STAGES = ["sim", "hil", "shadow", "canary", "rollout"];
const CONDITIONS = { healthy: "good", silent: "warn", stopped: "warn", refused: "bad", rolled_back: "bad", trial: "orange" };
const VERDICTS = { pass: "good", fail: "bad", inconclusive: "warn" };
const DRIVERS = { candidate: ["The candidate drives", "orange"], incumbent: ["The incumbent drives", "blue"], operator: ["An operator drives", "good"], start: ["Between episodes", ""] };

export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== false && value !== undefined) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter((each) => each || each === 0));
  return element;
}

const text = (words, kind) => words && make("p", { class: kind }, words);
const card = (title, ...children) => make("section", {}, make("h2", {}, title), children);
const wide = (title, ...children) => make("section", { class: "wide" }, make("h2", {}, title), children);
const list = (items) => items.length > 0 && make("ul", {}, items.map((each) => make("li", {}, each)));
const table = (headings, rows) => make("table", {}, headings && make("tr", {}, headings.map((each) => make("th", {}, each))), rows.map((row) => make("tr", {}, row.map((each) => make("td", {}, each)))));
const tinted = (words, kind) => make("span", { class: kind }, words);
const number = (value) => (value === null ? "unknown" : String(Number(value.toPrecision(3))));
const gauge = (label, figure, share, kind) => [
  make("div", { class: "pair" }, make("span", {}, label), tinted(figure, kind)),
  make("progress", { value: Math.min(Math.max(share || 0, 0), 1), class: kind, "aria-label": label }),
];
const cards = (isStale, ...children) => make("div", { class: isStale ? "cards stale" : "cards" }, children);
const reportLink = ({ report }) => make("a", { href: `report/${report}`, target: "_blank", rel: "noopener" }, "Report");
const dated = ({ date, seconds }) => (date ? new Date(date).toLocaleString() : `${seconds.toFixed(1)} s`);

// A robot's state in a few words, and their colour. `since` is the age of the console's own answer.
export function headline(robot, since) {
  if (robot.age === null) return ["Not heard yet", "quiet"];
  const age = robot.age + since;
  if (age > LOST) return [`Lost for ${Math.floor(age)} s`, "bad"];
  if (age > STALE) return ["Stale: no news", "warn"];
  if (robot.state !== "driving") return [robot.state.replace(/^./, (first) => first.toUpperCase()), robot.state === "stopped" ? "" : "warn"];
  if (robot.authority === "incumbent" && !robot.has_candidate) return ["The policy drives", "blue"];
  if (robot.authority === "incumbent" && robot.rolled_back) return ["Rolled back: incumbent", "blue"];
  return DRIVERS[robot.authority] ?? [robot.authority, ""];
}

export const isStale = ({ age }, since) => age === null || age + since > STALE;

function canaryCard(canary) {
  if (!canary) return card("Canary", text("This stage has no candidate with authority.", "quiet"));
  const evidence = canary.evidence.map((each) => {
    const other = each.against === undefined ? "the incumbent's" : `the required ${number(each.against)}`;
    const ratio = each.ratio === null ? "nothing compared yet" : `${number(each.ratio)} × ${other}`;
    const share = (value) => Math.log(Math.max(value ?? 1, 1)) / Math.log(each.evidence_needed), worse = share(each.evidence_worse), within = share(each.evidence_within_margin);
    const leaning = worse > within ? "worse" : "good enough", amount = Math.min(Math.max(worse, within), 1);
    return [text(`${each.cost}: ${ratio}`), gauge(`Evidence that it is ${leaning}`, `${Math.floor(100 * amount)}%`, amount, worse > within ? "bad" : "good")];
  });
  return card("Canary", text(canary.text), make("progress", { value: canary.progress, "aria-label": "Progress" }), canary.notes.map((each) => text(each, "warn")), evidence, canary.findings.map((each) => text(each, "quiet")));
}

function episodesCard({ episodes, state }, isOff) {
  if (!episodes) return false;
  const button = (word, label, on) => make("button", { type: "button", "data-episode": `episode_${word}`, disabled: (isOff || !on) && "" }, label);
  const isRunning = Boolean(episodes.running), { last } = episodes;
  const counts = Object.entries(episodes.outcomes).map(([role, each]) => [role, each.success ?? 0, each.failure ?? 0, each.abort ?? 0].map(String));
  return card(
    "Episodes",
    text(isRunning ? "An episode is running." : `The next one waits for ${episodes.waiting}.`),
    make("div", { class: "actions" }, button("start", "Start", !isRunning && state === "driving"), button("success", "Success", isRunning), button("failure", "Failure", isRunning), button("abort", "Abort", isRunning)),
    last && text(`Last: ${last.outcome} after ${last.seconds.toFixed(1)} s${last.why && `: ${last.why}`}.`, "quiet"),
    counts.length > 0 && table(["Policy", "Successes", "Failures", "Aborts"], counts),
  );
}

function limitsCard(limits) {
  const gauges = limits.map(({ name, value, limit, share }) => {
    const kind = share === null ? "warn" : share > 1 ? "bad" : share > 0.8 ? "warn" : "good";
    return gauge(name, `${number(value)}, limit ${number(limit)}`, share ?? 1, kind);
  });
  return card("Distance to each limit", gauges.length ? gauges : text("No limit on the robot's motion applies now.", "quiet"));
}

function incidentRows(incidents, withRobot) {
  return incidents.map((each) => [dated(each), ...(withRobot ? [each.namespace.slice(1) || "/"] : []), `${each.title}: ${each.text}`, reportLink(each)]);
}

export function robotsTab({ robots, chosen }, stored, since) {
  if (!robots.length) return [cards(false, wide("No robot was found", text("A robot shows here while a stage with a supervisor runs on it."), text("Start the console in the robot's ROS_DOMAIN_ID, or name the robot with --namespace.", "quiet")))];
  const tiles = robots.map((each) => make("button", { type: "button", "data-robot": each.namespace, "aria-pressed": String(each.namespace === chosen?.namespace), class: isStale(each, since) && "stale" }, each.name, tinted(...headline(each, since))));
  const chooser = (robots.length > 1 || !chosen) && make("div", { class: "tiles" }, tiles);
  if (!chosen) return [chooser, text("Choose a robot. The buttons above act on that one.", "quiet")];
  const causes = [["It cannot be armed", chosen.cannot_arm, "warn"], ["Stopped", chosen.stop, "bad"], ["Rolled back", chosen.rollback, "orange"]];
  const incidents = (stored?.incidents ?? []).filter((each) => each.namespace === chosen.namespace).slice(0, 5);
  const timing = Object.entries(chosen.timing), nodes = chosen.nodes.map((each) => [each.name, each.silent ? tinted("silent", "bad") : tinted(each.message, ["good", "warn"][each.level] ?? "bad")]);
  const events = chosen.events.map((each) => [dated(each), each.kind, each.text]), stale = isStale(chosen, since);
  return [
    chooser,
    text(chosen.age === null ? "Its supervisor has not been heard. Is a stage running, and in this ROS domain?" : stale && "Its supervisor is silent. What follows is the last that was heard. Look at the robot itself.", "notice warn"),
    make("p"),
    chosen.age !== null && cards(
      stale,
      causes.filter(([, why]) => why).map(([title, why, kind]) => wide(tinted(title, kind), text(why))),
      episodesCard(chosen, stale),
      canaryCard(chosen.canary),
      limitsCard(chosen.limits),
      card("Timing", timing.length ? table(null, timing) : text("Nothing has been measured.", "quiet")),
      wide("Recent events", events.length ? table(null, events) : text("None yet.", "quiet")),
      incidents.length > 0 && wide("Incidents", table(null, incidentRows(incidents))),
      nodes.length > 0 && wide("Nodes", table(null, nodes)),
    ),
  ];
}

function fleetCards(fleet, since) {
  const { status, namespace } = fleet, stale = isStale(fleet, since);
  if (!status) return text(`The coordinator in ${fleet.name} has not answered yet.`, "notice warn");
  const count = (robots) => [...Map.groupBy(robots, (each) => each.condition)].map(([name, group]) => tinted(`${group.length} ${name.replace("_", " ")} `, CONDITIONS[name]));
  const waves = [...Map.groupBy(status.robots, (each) => each.wave)].map(([wave, robots]) => [wave === status.wave ? make("strong", {}, `${wave}, now`) : wave, [...new Set(robots.map((each) => each.site))].join(", "), count(robots)]);
  const urgent = (each) => Number(["healthy", "idle"].includes(each.condition));
  const robots = status.robots.toSorted((a, b) => urgent(a) - urgent(b)).map((each) => [each.robot, each.site, each.wave, tinted(each.condition.replace("_", " "), CONDITIONS[each.condition]), each.running?.slice(0, 12) ?? "", each.note ?? ""]);
  const button = (verb, label, off) => make("button", { type: "button", "data-fleet": namespace, "data-verb": verb, disabled: off && "" }, label);
  const state = status.state.replace("_", " ");
  return [
    stale && text(`The coordinator has been silent for ${Math.floor(fleet.age + since)} s. The robots go on, and can still roll back.`, "notice warn"),
    cards(
      stale,
      wide(
        [`${status.policy} (${status.bundle.slice(0, 12)}) on ${status.fleet}: `, tinted(state, { reverted: "bad", paused: "warn" }[status.state] ?? "good")],
        text(status.waiting && `Because ${status.waiting}.`, "warn"),
        gauge(`Wave ${status.wave} of ${status.waves}`, status.soaked === null ? "not soaking" : `soaked ${Math.floor(status.soaked)} of ${status.soak} s`, status.soaked / status.soak, "blue"),
        make("div", { class: "actions" }, button("pause", "Pause", status.state === "paused" || status.state === "reverted"), button("revert", "Revert…", status.state === "reverted")),
        status.state === "paused" && text("Resuming takes a key, which this page never holds: sim2real rollout resume --key KEY", "quiet"),
      ),
      card("Risk budgets", status.sites.map((each) => gauge(`${each.name} (${each.class})`, `${number(each.at_risk)} of ${number(each.risk_budget)}`, each.at_risk / each.risk_budget, "orange"))),
      card("Waves", table(["Wave", "Sites", "Robots"], waves)),
      card("Rates", table(null, Object.entries(status.metrics).map(([name, value]) => [name.replaceAll("_", " "), value === null ? "not measured" : number(value)]))),
      wide("Robots", table(["Robot", "Site", "Wave", "Condition", "Running", "Note"], robots)),
    ),
  ];
}

export function fleetTab({ fleets }, _, since) {
  return fleets.length ? fleets.map((each) => fleetCards(each, since)) : [cards(false, wide("No rollout was found", text("A fleet shows here while its coordinator runs: sim2real rollout start")))];
}

function bundleCard({ standing, evidence }) {
  const reached = STAGES.indexOf(standing.stage);
  return wide(
    `${standing.name} (${standing.sha256.slice(0, 12)}), for ${standing.robot}`,
    make("div", { class: "stages" }, STAGES.map((each, n) => tinted(each, n <= reached && "reached"))),
    text(standing.revoked ? "It is revoked." : standing.stage === "rollout" ? "It is approved for rollout." : `It may enter ${standing.stage}. For ${standing.next_stage} it lacks:`, standing.revoked && "bad"),
    list(standing.lacks),
    text(standing.suspended && "A failure has suspended an approval. Both owners must approve again.", "bad"),
    text(standing.running_on.length > 0 && `It runs on ${standing.running_on.join(", ")}.`),
    evidence.map((each, n) => text(each, standing.statements[n].verdict === "fail" ? "bad" : "quiet")),
  );
}

export function releasesTab(_, stored, since) {
  if (!stored) return [text("Reading…", "quiet")];
  const { releases } = stored;
  if (!releases) return [cards(false, wide("No trust file", text("Start the console with --trust, or in a project's folder.")))];
  if (releases.error) return [text(releases.error, "notice bad")];
  const none = wide(`${releases.site} has no bundle yet`, text("sim2real release makes one, and takes it through the stages."));
  return [cards(since > STALE, releases.bundles.length ? releases.bundles.map(bundleCard) : none), releases.unreadable.map((each) => text(each, "warn"))];
}

export function reportsTab(_, stored, since) {
  if (!stored) return [text("Reading…", "quiet")];
  const none = text(`None in ${stored.folders.join(" or ")}.`, "quiet");
  const runs = stored.runs.map((each) => [dated(each), tinted(each.verdict, VERDICTS[each.verdict]), [make("strong", {}, each.title), " ", each.text], reportLink(each)]);
  return [cards(since > STALE, wide("Incidents", stored.incidents.length ? table(null, incidentRows(stored.incidents, true)) : none.cloneNode(true)), wide("Runs", runs.length ? table(null, runs) : none))];
}
