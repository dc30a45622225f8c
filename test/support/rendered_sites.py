"""Pictures of sites of known size, by plain ray casting. This shares no code with the product."""

from typing import NamedTuple
from xml.etree import ElementTree

import av
import numpy as np
from PIL import ExifTags, Image, ImageFilter
from scipy import ndimage
from scipy.spatial.transform import Rotation

CEILING = 2.6
_TEXEL = 0.008
# From a camera's axes (right, down, ahead) to the site's, for one that looks along x.
_AHEAD = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


class Shot(NamedTuple):
    place: np.ndarray
    yaw: float
    pitch: float
    roll: float = 0.0


def _texture(random, size):
    """Blotches of many sizes, as on stone. Nothing repeats."""
    shape, total = [int(each / _TEXEL) + 2 for each in size], 0
    for metres in (0.03, 0.07, 0.16, 0.4):
        coarse = random.normal(size=[int(each / metres) + 2 for each in size]).astype(np.float32)
        total += np.tanh(
            2 * np.asarray(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))
        )
    return random.uniform(100, 150) + 24 * total


class Room:
    """From (0, 0) to (length, width). A crate is (x0, y0, x1, y1, height). `plain` surfaces are one grey."""

    def __init__(self, length, width, seed, crates=(), plain=()):
        self.size, self.crates, random = (
            np.array([length, width, CEILING]),
            crates,
            np.random.default_rng(seed),
        )
        self._textures = [_texture(random, np.delete(self.size, face // 2)) for face in range(6)]
        self._on_crates = [_texture(random, np.delete(self.size, axis)) for axis in range(3)]
        names = ["west", "east", "south", "north", "floor", "ceiling"]
        for face in (names.index(name) for name in plain if name != "crates"):
            self._textures[face][:] = 90 + 20 * face
        for axis in range(3 * ("crates" in plain)):
            self._on_crates[axis][:] = 60 + 30 * axis

    def picture(self, shot, size, focal):
        fine = [2 * each for each in size]
        x, y = np.meshgrid(*((np.arange(n, dtype=np.float32) + 0.5 - n / 2) / (2 * focal) for n in fine))
        turn = Rotation.from_euler("xyz", [shot.roll, shot.pitch, shot.yaw]).as_matrix() @ _AHEAD
        rays = turn.astype(np.float32) @ np.stack([x.ravel(), y.ravel(), np.ones(x.size, np.float32)])
        rays[rays == 0] = 1e-9
        place = shot.place[:, None].astype(np.float32)
        reach = ((rays > 0) * self.size[:, None].astype(np.float32) - place) / rays
        axis, distance = reach.argmin(axis=0), reach.min(axis=0)
        face = 2 * axis + (np.take_along_axis(rays, axis[None], 0)[0] > 0)
        for x0, y0, x1, y1, top in self.crates:
            low, high = ((np.float32(e)[:, None] - place) / rays for e in ([x0, y0, 0], [x1, y1, top]))
            enters = np.minimum(low, high)
            entry = enters.max(axis=0)
            hit = (entry > 0) & (entry < np.maximum(low, high).min(axis=0)) & (entry < distance)
            distance[hit], face[hit] = entry[hit], 6 + enters[:, hit].argmax(axis=0)
        spots, grey = (place + rays * distance) / _TEXEL, np.zeros(x.size, np.float32)
        for index, texture in enumerate([*self._textures, *self._on_crates]):
            where = np.delete(spots[:, face == index], index // 2 if index < 6 else index - 6, axis=0)
            grey[face == index] = ndimage.map_coordinates(texture, where, order=1, mode="nearest")
        # A sensor's noise, and an exposure that changes.
        random = np.random.default_rng(int(grey.sum()))
        grey = grey.reshape(size[1], 2, size[0], 2).mean(axis=(1, 3)) * random.uniform(0.9, 1.1)
        return Image.fromarray((grey + random.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8))

    def walk(self, count, height, seed, shake=1.0, pitch=0.3):
        """Once round the room, looking across it and a little down, with an unsteady hand."""
        random, middle, shots = np.random.default_rng(seed), self.size[:2] / 2, []
        for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
            place = [*(middle + 0.6 * middle * [np.cos(angle), np.sin(angle)]), height]
            yaw, tilt, roll = shake * random.normal(0, [0.06, 0.04, 0.03])
            place += shake * random.normal(0, [0.04, 0.04, 0.025])
            shots.append(Shot(place, angle + np.pi - 0.3 + yaw, pitch + tilt, roll))
        return shots

    def there_and_back(self, step, height, seed, shake=1.0, pitch=0.25):
        """Along a corridor, looking ahead, with a half circle at each end."""
        random, (length, width, _), poses = np.random.default_rng(seed), self.size, []
        for side in (1, -1):
            poses += [
                (side * (x - 0.2j * width), 0, side) for x in np.arange(2 - length / 2, length / 2 - 2, step)
            ]
            for angle in np.linspace(0, np.pi, 10, endpoint=False):
                poses.append((side * (length / 2 - 2 - 0.2j * width * np.exp(1j * angle)), angle, side))
        shots = []
        for spot, angle, side in poses:
            place = np.array([length / 2 + spot.real, width / 2 + spot.imag, height])
            yaw, tilt, roll = shake * random.normal(0, [0.06, 0.04, 0.03])
            place += shake * random.normal(0, [0.04, 0.04, 0.025])
            shots.append(Shot(place, angle + np.pi * (side < 0) + yaw, pitch + tilt, roll))
        return shots


def pixel_of(shot, spot, size, focal):
    turn = Rotation.from_euler("xyz", [shot.roll, shot.pitch, shot.yaw]).as_matrix() @ _AHEAD
    right, down, ahead = turn.T @ (np.array(spot) - shot.place)
    return round(size[0] / 2 + focal * right / ahead), round(size[1] / 2 + focal * down / ahead)


def blocked_in(world, x, y):
    """Whether each place is in one of the boxes of a world that `sim2real world` wrote."""
    model = ElementTree.parse(world).findall("world/model")[-1]
    left, near, *_, yaw = map(float, model.findtext("pose").split())
    places = (np.asarray(x) - left + 1j * (np.asarray(y) - near)) * np.exp(-1j * yaw)
    blocked = np.zeros(places.shape, bool)
    for box in model.iter("collision"):
        (a, b), (w, h) = (map(float, box.findtext(key).split()[:2]) for key in ("pose", "geometry/box/size"))
        blocked |= (abs(places.real - a) <= w / 2 + 1e-3) & (abs(places.imag - b) <= h / 2 + 1e-3)
    return blocked


def size_of(world, reach=15.0, step=0.02):
    """The usual distance from wall to wall along each axis, longest first, in the room around the origin."""
    axis = np.arange(-reach, reach + step, step)
    labels, _ = ndimage.label(~blocked_in(world, *np.meshgrid(axis, axis, sparse=True)))
    room = ndimage.binary_fill_holes(labels == labels[len(axis) // 2, len(axis) // 2])
    return sorted((step * float(np.median(e[e > 0])) for e in (room.sum(0), room.sum(1))), reverse=True)


def save_photos(folder, room, shots, size, focal, exif=True, sideways=False):
    """`sideways` stores them as a phone does that is held upright."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, shot in enumerate(shots):
        image, tags = room.picture(shot, size, focal), Image.Exif()
        if exif:
            millimetres = round(focal * np.hypot(36, 24) / np.hypot(*size))
            tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = millimetres
        if sideways:
            image, tags[ExifTags.Base.Orientation] = image.transpose(Image.Transpose.ROTATE_90), 6
        image.convert("RGB").save(folder / f"IMG_{index}.jpg", quality=90, exif=tags)


def save_video(path, images, rate=10, sideways=False, blurred=()):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("mpeg4", rate)
        stream.bit_rate = 4_000_000
        if sideways:
            stream.set_display_rotation(-90)
        for index, image in enumerate(images):
            shown = image.filter(ImageFilter.BoxBlur((6, 1))) if index in blurred else image
            stored = shown.transpose(Image.Transpose.ROTATE_90) if sideways else shown
            if not index:
                stream.width, stream.height = stored.size
            video.mux(stream.encode(av.VideoFrame.from_image(stored.convert("RGB"))))
        video.mux(stream.encode())
