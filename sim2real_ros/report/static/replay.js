// The robot in 3D, and the slider that ties it to the plots.
const LONG_RUN = 40, AROUND_A_MOMENT = [-4, 2];
const SHADED = { type: "mesh3d", flatshading: true, hoverinfo: "skip", lighting: { ambient: 0.6, diffuse: 0.6, specular: 0.05, facenormalsepsilon: 0, vertexnormalsepsilon: 0 } };
const A_BOX = { base: 0, is_bolted: false, links: [{ parent: -1, joint: -1, pose: STILL, shapes: [{ kind: "box", pose: STILL, size: [0.5, 0.3, 0.15] }] }] };

async function loadPlotly() {
  const bytes = Uint8Array.from(atob(document.getElementById("plotly").textContent), (each) => each.charCodeAt(0));
  const script = document.createElement("script");
  script.textContent = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(script);
}

// The last value that was known, so that a lost reading leaves a joint where it was.
function lastKnown(column, frame, otherwise = 0) {
  for (let n = Math.min(frame, column.length - 1); n >= 0; n--) if (column[n] !== null) return column[n];
  return otherwise;
}

class Scene {
  constructor(element, run) {
    Object.assign(this, { element, run, body: run.body ?? A_BOX });
    this.mesh = meshOf(this.body.links.map((link) => (link.shapes.length || link.joint < 0 ? link.shapes : [{ kind: "sphere", pose: STILL, size: [0.015, 0] }])));
    const world = meshOf([run.world]), [x, y] = run.position;
    const { points } = this.robotAt(0), spans = [0, 1, 2].map((axis) => points.map((each) => each[axis]));
    const size = Math.max(0.2, ...spans.map((each) => Math.max(...each) - Math.min(...each)));
    this.reach = size * (run.is_a_base ? 5 : this.body.is_bolted ? 1.2 : 1.5);
    const zones = meshOf([run.zones ?? []]);
    this.objects = (run.objects ?? []).map((each) => ({ ...each, mesh: meshOf([[each.shape]]) }));
    this.fixed = [
      { ...SHADED, name: "zones", ...columns(zones.points), i: zones.i, j: zones.j, k: zones.k, color: "#c0392b", opacity: 0.15, visible: zones.i.length > 0 },
      { ...SHADED, ...columns(world.points), i: world.i, j: world.j, k: world.k, color: "#c3cad3", visible: world.i.length > 0 },
      { type: "scatter3d", mode: "lines", x, y, z: x.map(() => 0.002), line: { color: "#9db8d9", width: 3 }, hoverinfo: "skip" },
      { type: "scatter3d", mode: "markers", ...columns(run.goals.map((each) => [...each, 0.02])), marker: { color: "#1d7a46", size: 6 }, hoverinfo: "skip" },
    ];
  }

  pointsOf(positions, base) {
    const poses = linkPoses(this.body, positions), toWorld = this.body.is_bolted ? STILL : times(base, inverse(poses[this.body.base]));
    const inWorld = poses.map((each) => times(toWorld, each));
    return this.mesh.points.map((point, n) => moved(inWorld[this.mesh.owner[n]], point));
  }

  robotAt(frame) {
    const { run } = this, positions = run.joints.map((each) => lastKnown(each, frame));
    const place = run.position.map((each) => lastKnown(each, frame));
    let base = placed(turned(run.orientation.map((each, axis) => lastKnown(each, frame, Number(axis === 3)))), place);
    if (!run.position[2].length) {
      place[2] = -this.pointsOf(positions, base).reduce((lowest, each) => Math.min(lowest, each[2]), Infinity);
      base = placed(base, place);
    }
    return { positions, base, points: this.pointsOf(positions, base) };
  }

  // Where the candidate wants the joints, or where its velocity would take a base in a second.
  ghostAt(frame, { positions, base }) {
    const { channels, is_a_base } = this.run, wanted = channels.map((each) => each.candidate[frame] ?? null);
    if (wanted.includes(null)) return null;
    if (!is_a_base) return this.pointsOf(positions.map((each, n) => (channels[n].quantity === "position" ? wanted[n] : each)), base);
    const half = turned([0, 0, Math.sin(wanted[2] / 4), Math.cos(wanted[2] / 4)]);
    return this.pointsOf(positions, times(times(base, half), placed(half, [wanted[0], wanted[1], 0])));
  }

  objectsAt(frame) {
    return this.objects.map(({ name, times, poses, mesh }) => {
      const pose = poses[Math.max(times.findLastIndex((each) => each <= this.run.times[frame] + 1e-3), 0)];
      const points = mesh.points.map((each) => moved(placed(turned(pose.slice(3)), pose), each)), isGoal = name === "goal";
      return { ...SHADED, name: isGoal ? "goal" : "object", ...columns(points), i: mesh.i, j: mesh.j, k: mesh.k, color: isGoal ? "#1d7a46" : "#8a5a2b", opacity: isGoal ? 0.5 : 1 };
    });
  }

  show(frame, source) {
    const robot = this.robotAt(frame), ghost = this.run.is_shadow ? this.ghostAt(frame, robot) : null, { i, j, k } = this.mesh;
    const { reach } = this, centre = this.body.is_bolted ? [0, 0, 0] : [robot.base[3], robot.base[7], robot.base[11]];
    const floor = Math.min(-0.01, centre[2] - reach) < -0.01 && centre[2] > 0 ? -0.01 : centre[2] - reach, height = 1.3 * reach;
    const lowest = this.body.is_bolted ? -0.01 : Math.max(floor, centre[2] - 0.7 * height);
    const across = (middle) => ({ range: [middle - reach, middle + reach], visible: false });
    const pitch = reach > 2 ? 1 : 0.25, grid = [];
    for (const axis of [0, 1]) {
      for (let at = Math.ceil((centre[axis] - reach) / pitch) * pitch; at < centre[axis] + reach; at += pitch) {
        for (const end of [-0.999, 0.999]) grid.push(axis ? [centre[0] + end * reach, at, 0] : [at, centre[1] + end * reach, 0]);
        grid.push([null, null, null]);
      }
    }
    const traces = [
      { ...SHADED, name: "robot", ...columns(robot.points), i, j, k, color: COLOURS[source] },
      { ...SHADED, name: "ghost", ...columns(ghost ?? robot.points), i, j, k, color: COLOURS.candidate, opacity: 0.45, visible: ghost !== null },
      { type: "scatter3d", mode: "lines", ...columns(grid), line: { color: "#b8c4d0", width: 1.5 }, hoverinfo: "skip" },
      ...this.fixed,
      ...this.objectsAt(frame),
    ];
    const scene = {
      xaxis: across(centre[0]), yaxis: across(centre[1]), zaxis: { range: [lowest, lowest + height], visible: false },
      aspectmode: "manual", aspectratio: { x: 2, y: 2, z: 1.3 }, hovermode: false, dragmode: "turntable",
      camera: this.body.is_bolted ? { eye: { x: 1.1, y: -1.7, z: 0.3 }, center: { x: 0, y: 0, z: -0.15 } } : { eye: this.run.is_a_base ? { x: -0.7, y: -1.1, z: 0.9 } : { x: 0.75, y: -1.15, z: 0.05 }, center: { x: 0, y: 0, z: -0.45 } },
    };
    const layout = { scene, uirevision: "kept", margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, paper_bgcolor: "#f5f7fa" };
    return Plotly.react(this.element, traces, layout, { ...PLAIN, scrollZoom: false });
  }
}

class Player {
  constructor(root) {
    const run = (this.run = JSON.parse(root.querySelector("script").textContent));
    const part = (this.part = (name) => root.querySelector(`.${name}`));
    Object.assign(this, { root, scene: new Scene(part("scene"), run), limits: limitsOf(run), frame: 0 });
    const cause = run.events.find((each) => each.blame !== "operator") ?? run.events[0];
    const worst = run.divergence?.values.reduce((best, each, n, all) => (each > all[best] ? n : best), 0);
    this.moments = run.events.slice(0, 8).map((each) => [`${each.kind} at ${each.time.toFixed(2)} s`, each.time]);
    if (run.divergence) this.moments.push(["largest divergence", run.divergence.times[worst]]);
    this.start = cause?.time ?? this.moments[0]?.[1] ?? Math.max(run.times[0], 0);
    this.range = this.rangeFor(this.start);
    // An event's detail begins with the quantity or the joint that caused it.
    const named = (name) => cause && (cause.trigger === name || `${cause.detail} `.startsWith(`${name} `));
    const names = [...this.limits.keys()], usual = run.divergence ? "divergence" : names[0];
    part("quantity").append(...names.map((each) => new Option(each, each, false, each === (names.find(named) ?? usual))));
    part("quantity").parentElement.hidden = !names.length;
    const channel = run.channels.find((each) => named(each.name)) ?? this.mostTelling();
    part("channel").append(...run.channels.map((each, n) => new Option(each.name, n, false, each === channel)));
    part("slider").max = run.times.length - 1;
    const hasGhost = run.is_a_base || run.channels.some((each) => each.quantity === "position");
    const ghost = run.is_shadow && hasGhost ? " The orange ghost is what the candidate asks for." : "";
    part("caption").textContent = run.body ? `Its colour shows who drove. Drag to turn the view.${ghost}` : `A box stands for the robot. ${run.note}`;
  }

  // The channel in which the two policies differ most, or else the one that is furthest from its target.
  mostTelling() {
    const frame = this.frameAt(this.start), apart = ({ candidate, incumbent, sent, measured }) =>
      Math.abs(candidate.length && incumbent.length ? lastKnown(candidate, frame) - lastKnown(incumbent, frame) : lastKnown(sent, frame) - lastKnown(measured, frame));
    return this.run.channels.reduce((best, each) => (apart(each) > apart(best) ? each : best));
  }

  rangeFor(time) {
    const { times } = this.run, first = Math.max(times[0], Math.min(0, times.at(-1) - 1));
    const around = [Math.max(time + AROUND_A_MOMENT[0], first), Math.min(time + AROUND_A_MOMENT[1], times.at(-1))];
    return times.at(-1) - first > LONG_RUN && this.moments.length ? around : [first, times.at(-1)];
  }

  frameAt(time) {
    return Math.max(this.run.times.findLastIndex((each) => each <= time + 1e-3), 0);
  }

  async open() {
    const { part, run } = this;
    await this.plot();
    part("quantity").onchange = part("channel").onchange = () => this.plot();
    part("slider").oninput = () => this.seek(Number(part("slider").value));
    part("play").onclick = () => this.play(!this.playing);
    part("figure").on("plotly_click", ({ points }) => this.seek(this.frameAt(points[0].x)));
    part("figure").on("plotly_afterplot", () => this.moveCursor());
    part("every").ontoggle = () => drawPanels(part("every .figure"), run, run.channels.map((each) => channelPanel(run, each)), 130 * run.channels.length, this.range);
    for (const [label, time] of this.moments) {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
      button.onclick = () => this.plot(this.rangeFor(time)).then(() => this.seek(this.frameAt(time)));
      part("moments").append(button);
    }
    await this.seek(this.frameAt(this.start));
  }

  plot(range) {
    const { part, run } = this, limit = this.limits.get(part("quantity").value);
    this.range = range ?? part("figure").layout?.xaxis.range ?? this.range;
    const panels = [authorityPanel(run), limit && limitPanel(run, limit), channelPanel(run, run.channels[part("channel").value]), run.latency && latencyPanel(run.latency)];
    return drawPanels(part("figure"), run, panels.filter(Boolean), 400, this.range);
  }

  moveCursor() {
    const { layout } = this.part("figure"), [from, to] = layout.xaxis.range, share = (this.run.times[this.frame] - from) / (to - from);
    const { l, r } = layout.margin, cursor = this.part("cursor");
    cursor.style.left = `calc(${l}px + (100% - ${l + r}px) * ${share})`;
    cursor.hidden = share < -1e-6 || share > 1 + 1e-6;
  }

  // Drawing may be slower than the slider, so only the latest frame is drawn.
  async seek(frame) {
    const { part, run } = this, time = run.times[frame], [from, to] = part("figure").layout.xaxis.range;
    const source = sourceOf(run, run.authority.findLast(([start]) => start <= time)?.[1] ?? "incumbent");
    part("slider").value = this.frame = frame;
    part("clock").textContent = `${time.toFixed(2)} s, ${source}`;
    this.source = source;
    this.moveCursor();
    if (this.drawing) return;
    this.drawing = true;
    if (time >= 0 && (time < from || time > to)) await this.plot([time - (to - from) / 2, time + (to - from) / 2]);
    for (let drawn; drawn !== this.frame; ) {
      drawn = this.frame;
      await this.scene.show(drawn, this.source);
      this.root.dataset.frame = drawn;
    }
    this.drawing = false;
  }

  play(playing) {
    const { times } = this.run, turn = (this.playing = playing && {});
    this.part("play").textContent = playing ? "Pause" : "Play";
    if (playing && this.frame === times.length - 1) this.seek(this.frameAt(0));
    let before = performance.now(), time = times[this.frame];
    const step = (now) => {
      if (this.playing !== turn) return;
      // The slider may have been moved meanwhile. Where frames are far apart, it does not wait for the next.
      time = (this.frameAt(time) === this.frame ? time : times[this.frame]) + Math.max(now - before, 0) / 1000;
      time = times[this.frame + 1] - times[this.frame] > 0.5 ? times[this.frame + 1] : time;
      before = now;
      this.seek(this.frameAt(time));
      this.frame === times.length - 1 ? this.play(false) : requestAnimationFrame(step);
    };
    if (playing) requestAnimationFrame(step);
  }
}

await loadPlotly();
for (const root of document.querySelectorAll(".replay")) {
  // A browser allows few 3D views at once, and a hidden one has no size.
  const folded = root.closest("details:not([open])");
  folded ? folded.addEventListener("toggle", () => new Player(root).open(), { once: true }) : await new Player(root).open();
}
