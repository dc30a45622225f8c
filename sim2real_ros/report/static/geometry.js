// Poses, and shapes as triangles. A pose is the first three rows of a 4 x 4 matrix.
const STILL = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0];
const AROUND = 12;

function times(a, b) {
  return STILL.map((_, cell) => {
    const row = cell - (cell % 4), column = cell % 4;
    return a[row] * b[column] + a[row + 1] * b[4 + column] + a[row + 2] * b[8 + column] + (column === 3 ? a[row + 3] : 0);
  });
}

function moved(pose, [x, y, z]) {
  return [0, 4, 8].map((row) => pose[row] * x + pose[row + 1] * y + pose[row + 2] * z + pose[row + 3]);
}

function inverse(pose) {
  const turn = [0, 1, 2].flatMap((axis) => [pose[axis], pose[4 + axis], pose[8 + axis], 0]);
  return placed(turn, moved(turn, [-pose[3], -pose[7], -pose[11]]));
}

function placed(pose, place) {
  return pose.map((each, cell) => (cell % 4 === 3 ? place[cell >> 2] : each));
}

function turned([x, y, z, w]) {
  return [
    1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), 0,
    2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), 0,
    2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), 0,
  ];
}

function jointPose(link, value) {
  if (link.slides) return placed(STILL, link.axis.map((each) => each * value));
  const turn = turned([...link.axis.map((each) => each * Math.sin(value / 2)), Math.cos(value / 2)]);
  return placed(turn, moved(turn, link.anchor).map((each, axis) => link.anchor[axis] - each));
}

// Each link's pose in the model's frame.
function linkPoses(body, positions) {
  const poses = [];
  for (const link of body.links) {
    const own = link.joint < 0 ? link.pose : times(link.pose, jointPose(link, link.ratio[0] * positions[link.joint] + link.ratio[1]));
    poses.push(link.parent < 0 ? own : times(poses[link.parent], own));
  }
  return poses;
}

// Rings of radius and height, joined into a closed surface.
function lathe(rings, around = AROUND, start = 0) {
  const points = [], faces = [];
  rings.forEach(([radius, height], ring) => {
    for (let step = 0; step < around; step++) {
      const angle = start + (2 * Math.PI * step) / around, here = ring * around + step, next = ring * around + ((step + 1) % around);
      points.push([radius * Math.cos(angle), radius * Math.sin(angle), height]);
      if (ring) faces.push(here - around, next - around, next, here - around, next, here);
    }
  });
  return { points, faces };
}

function surface({ kind, size, faces = [] }) {
  if (kind === "mesh") return { points: size.filter((_, n) => n % 3 === 0).map((_, n) => size.slice(3 * n, 3 * n + 3)), faces };
  const drum = (radius, length) => [[0, -length / 2], [radius, -length / 2], [radius, length / 2], [0, length / 2]];
  if (kind === "box") {
    const cube = lathe(drum(Math.SQRT1_2, 1), 4, Math.PI / 4);
    return { points: cube.points.map((point) => point.map((each, axis) => each * size[axis])), faces: cube.faces };
  }
  const [radius, length] = size;
  if (kind === "cylinder") return lathe(drum(radius, length), 2 * AROUND);
  const cap = (angles, lift) => angles.map((each) => [radius * Math.cos((each * Math.PI) / 6), radius * Math.sin((each * Math.PI) / 6) + lift]);
  return lathe([...cap([-3, -2, -1, 0], -length / 2), ...cap([0, 1, 2, 3], length / 2)]);
}

// All the shapes of several owners as one mesh. Each point stays in its owner's frame.
function meshOf(owners) {
  const mesh = { points: [], owner: [], i: [], j: [], k: [] };
  owners.forEach((shapes, owner) => {
    for (const shape of shapes) {
      const { points, faces } = surface(shape), first = mesh.points.length;
      faces.forEach((each, n) => mesh["ijk"[n % 3]].push(first + each));
      for (const point of points) {
        mesh.points.push(moved(shape.pose, point));
        mesh.owner.push(owner);
      }
    }
  });
  return mesh;
}

function columns(points) {
  return { x: points.map((each) => each[0]), y: points.map((each) => each[1]), z: points.map((each) => each[2]) };
}
