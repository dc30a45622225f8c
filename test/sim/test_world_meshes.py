"""DAE, glTF and Fuel models in a user's world: the lidar sees them where Gazebo collides with them."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import trimesh

from sim2real_ros.files.errors import InputError
from sim2real_ros.files.xml_tree import to_text
from sim2real_ros.model.meshes import read_mesh
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.time import SECOND
from sim2real_ros.sim.plant import Plant
from sim2real_ros.sim.scenario.scenario_file import in_world, scenario_for
from sim2real_ros.sim.world.outline import Outline
from sim2real_ros.sim.world.world_file import read_world, solids_of
from support.files import ROOT

AROUND = np.array([1, 1j, -1, -1j])
# One wall of 0.2 x 4 x 1 m in centimetres. It stands twice: at x = 2, and turned, at y = 3.
BOX = trimesh.creation.box(bounds=np.array([[0, -200, 0], [20, 200, 100]]))
DAE = f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit name="centimeter" meter="0.01"/><up_axis>Y_UP</up_axis></asset>
<library_geometries><geometry id="wall"><mesh>
<source id="p"><float_array id="pa" count="24">{" ".join(map(str, BOX.vertices.ravel()))}</float_array>
<technique_common><accessor source="#pa" count="8" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<polylist count="12" material="absent"><input semantic="VERTEX" source="#v" offset="0"/>
<vcount>{"3 " * 12}</vcount><p>{" ".join(map(str, BOX.faces.ravel()))}</p></polylist>
</mesh></geometry></library_geometries>
<library_nodes><node id="part"><instance_geometry url="#wall"/></node></library_nodes>
<library_visual_scenes><visual_scene id="scene">
<node name="east"><translate>200 0 0</translate><instance_geometry url="#wall"/></node>
<node name="north"><rotate>0 0 1 90</rotate>
<node><translate>300 0 0</translate><instance_node url="#part"/></node></node>
</visual_scene></library_visual_scenes><scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""
FUEL = "https://fuel.gazebosim.org/1.0/OpenRobotics/models"


@pytest.fixture(autouse=True)
def own_caches(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "fuel").mkdir()
    monkeypatch.setenv("GZ_FUEL_CACHE_PATH", str(tmp_path / "fuel"))


def walls(folder, suffix):
    path, scene = folder / f"walls.{suffix}", trimesh.Scene()
    turn, move = trimesh.transformations.rotation_matrix, trimesh.transformations.translation_matrix
    scene.add_geometry(BOX.copy().apply_scale(0.01), "east", "wall", transform=move((2, 0, 0)))
    scene.graph.update("north", matrix=turn(np.pi / 2, (0, 0, 1)) @ move((3, 0, 0)), geometry="wall")
    if suffix == "obj":
        parts = zip(("east", "north"), scene.dump(), strict=True)
        lines = [
            [f"o {name}", *(f"v {x} {y} {z}" for x, y, z in part.vertices)]
            + [f"f {a} {b} {c}" for a, b, c in part.faces - 8]
            for name, part in parts
        ]
        path.write_text("\n".join(lines[0] + lines[1]))
    elif suffix == "dae":
        path.write_text("\ufeff" + DAE, newline="\r\n")
    else:
        scene.export(path)
    return path


def model(geometry, name="walls", more=""):
    collision = f"<collision name='c'><geometry>{geometry}</geometry></collision>"
    return f"<model name='{name}'><static>true</static><link name='l'>{collision}{more}</link></model>"


def world(folder, content):
    text = (ROOT / "worlds/flat.sdf").read_text().replace("</world>", f"{content}</world>")
    (folder / "site.sdf").write_text(text)
    return folder / "site.sdf"


def ranges(path):
    return Outline(solids_of(read_world(path).find("world"), path), [0.3]).ranges(0j, AROUND, 20.0).tolist()


def farthest_drive(path):
    """How far along x the amr gets in Gazebo, driving blindly."""
    robot, farthest = load_robot("amr"), 0.0
    with closing(Plant(robot, in_world(scenario_for(robot), str(path)), 0, SECOND // 10)) as plant:
        plant.release()
        for _ in range(32):
            plant.receive(np.array([1.0, 0, 0]), plant.time, plant.time)
            plant.advance()
            farthest = max(farthest, plant.truth.position[0])
    return farthest


@pytest.mark.parametrize("suffix", ["dae", "glb", "gltf", "obj"])
def test_the_lidar_sees_each_instance_and_a_submesh_alone(tmp_path, suffix):
    def seen(more):
        return ranges(world(tmp_path, model(f"<mesh><uri>{walls(tmp_path, suffix).name}</uri>{more}</mesh>")))

    assert seen("<scale>2 1 1</scale>") == pytest.approx([4, 3, np.inf, np.inf])
    assert seen("<submesh><name>north</name></submesh>") == pytest.approx([np.inf, 3, np.inf, np.inf])
    assert seen("<submesh><name>east</name><center>true</center></submesh>") == pytest.approx(
        [0.1, 2, 0.1, 2]
    )
    with pytest.raises(InputError, match=r"no <submesh> `eest`\. Did you mean `east`"):
        seen("<submesh><name>eest</name></submesh>")


@pytest.mark.parametrize(
    ("suffix", "more", "wall"),
    [("dae", "", 2), ("glb", "", 2), ("obj", "", 2), ("glb", "<submesh><name>north</name></submesh>", None)],
)
def test_gazebo_collides_where_the_lidar_sees(tmp_path, suffix, more, wall):
    path = world(tmp_path, model(f"<mesh><uri>{walls(tmp_path, suffix).name}</uri>{more}</mesh>"))
    reached = farthest_drive(path)
    assert reached == pytest.approx(wall - 0.3, abs=0.05) if wall else reached > 2.5


def test_gazebo_scales_a_dae_file_by_its_unit_and_ignores_its_up_axis(tmp_path):
    """With normals, it reads the file itself."""
    source = DAE[DAE.index("<source") : DAE.index("<vertices")].replace('"p', '"n').replace('"#p', '"#n')
    normals = '<input semantic="NORMAL" source="#n" offset="1"/><vcount>'
    text = DAE.replace("<vertices", source + "<vertices").replace("<vcount>", normals)
    corners = [" ".join(map(str, each)) for each in (BOX.faces.ravel(), BOX.faces.repeat(2))]
    (tmp_path / "walls.dae").write_text(text.replace(*corners))
    path = world(tmp_path, model("<mesh><uri>walls.dae</uri></mesh>"))
    assert read_world(path).findtext(".//mesh/uri").endswith("walls.dae")
    assert farthest_drive(path) == pytest.approx(ranges(path)[0] - 0.3, abs=0.05)


def test_other_shapes_are_seen_and_an_unknown_format_is_named(tmp_path, caplog):
    corners = "".join(
        f"<point>{x} {y}</point>" for x, y in [(2, -5), (2, 5), (-3, 5), (-3, 6), (3, 6), (3, -5)]
    )
    assert ranges(world(tmp_path, model(f"<polyline>{corners}<height>1</height></polyline>")))[:3] == [
        2,
        5,
        np.inf,
    ]
    cone, egg = (
        "<cone><radius>1</radius><length>2</length></cone>",
        "<ellipsoid><radii>1 2 9</radii></ellipsoid>",
    )
    assert ranges(world(tmp_path, model(cone))) == pytest.approx([0.35] * 4)
    assert ranges(world(tmp_path, model(egg))) == pytest.approx([1, 2, 1, 2], rel=0.03)
    (tmp_path / "shelf.fbx").write_bytes(b"Kaydara")
    assert ranges(world(tmp_path, model("<mesh><uri>shelf.fbx</uri></mesh>"))) == [np.inf] * 4
    assert "shelf.fbx has no triangles that can be read" in caplog.text


def test_a_mesh_that_would_be_read_wrongly_is_refused(tmp_path):
    gltf, glb, dae = (walls(tmp_path, each) for each in ("gltf", "glb", "dae"))
    header = json.loads(gltf.read_text())
    cases = [
        (gltf, json.dumps(header | {"extensionsUsed": ["KHR_draco_mesh_compression"]}), "uses KHR_draco"),
        (gltf, json.dumps(header | {"buffers": [{"uri": "gone.bin"}]}), "gone.bin does not exist"),
        (glb, glb.read_bytes()[:-40], "cut off or damaged"),
        (glb, "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (dae, DAE[:900], "not valid XML"),
        (dae, DAE.replace('url="#wall"', 'url="#gone"'), "cut off or damaged"),
        (
            dae,
            DAE.replace('"part"><instance_geometry url="#wall"', '"part"><instance_node url="#part"'),
            "damaged",
        ),
        (dae, DAE.replace('meter="0.01"', 'meter="0"'), "unit meter"),
    ]
    for path, content, message in cases:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.raises(InputError, match=message):
            read_mesh(path)


def test_an_included_model_is_its_latest_version_and_a_collision_is_in_the_frame_it_names(tmp_path):
    (folder := tmp_path / "post").mkdir()
    listed = '<sdf version="1.10">new.sdf</sdf><sdf version="1.4">old.sdf</sdf>'
    (folder / "model.config").write_text(f"<model>{listed}</model>")
    shape = '<pose relative_to="__model__">2 0 0 0 0 0</pose><geometry><sphere/></geometry>'
    link = f'<link name="l"><pose>5 0 0 0 0 0</pose><collision name="c">{shape}</collision></link>'
    (folder / "new.sdf").write_text(f'<sdf version="1.10"><model name="post">{link}</model></sdf>')
    path = world(tmp_path, "<include><uri>model://post</uri><pose>1 0 0 0 0 0</pose></include>")
    assert solids_of(read_world(path).find("world"), path)[-1].pose[0, 3] == 3


def in_cache(tmp_path, folder, scale=1, more=""):
    """As `gz fuel download` leaves a model: its own files are named by their URLs."""
    (path := tmp_path / "fuel" / folder).mkdir(parents=True)
    (path / "meshes").mkdir()
    walls(path / "meshes", "dae")
    uri = f"{FUEL}/store walls/{path.name}/files/meshes/walls.dae".lower()
    content = model(f"<mesh><uri>{uri}</uri><scale>{scale} 1 1</scale></mesh>", more=more)
    (path / "walls.sdf").write_text(f"<sdf version='1.9'>{content}</sdf>")
    (path / "model.config").write_text("<model><name>W</name><sdf version='1.9'>walls.sdf</sdf></model>")


@pytest.mark.parametrize(
    ("uri", "distance"),
    [
        (f"{FUEL}/Store Walls", 6),
        (f"\n  {FUEL}/Store%20Walls/2/\n", 2),
        (f"{FUEL}/store walls/tip", 6),
        ("https://fuel.ignitionrobotics.org/openrobotics/models/Store Walls/3", 4),
    ],
)
def test_a_fuel_model_comes_from_the_cache_in_its_version(tmp_path, uri, distance):
    in_cache(tmp_path, "fuel.gazebosim.org/openrobotics/models/store walls/2")
    in_cache(tmp_path, "fuel.gazebosim.org/openrobotics/models/store%20walls/3", 2)
    in_cache(tmp_path, "fuel.ignitionrobotics.org/OpenRobotics/models/Store Walls/10", 3)
    (tmp_path / "fuel/fuel.gazebosim.org/openrobotics/models/store walls/11").mkdir()
    path = world(tmp_path, f"<include><uri>{uri}</uri></include>")
    assert ranges(path)[0] == pytest.approx(distance)
    assert "http" not in to_text(read_world(path, visuals=True))


def test_all_that_the_cache_lacks_is_named_at_once(tmp_path):
    texture = (
        f"<material><pbr><metal><albedo_map>{FUEL}/Paint/1/files/a.png</albedo_map></metal></pbr></material>"
    )
    folder = "fuel.gazebosim.org/openrobotics/models/store walls/2"
    in_cache(tmp_path, folder, more=f"<visual name='v'>{texture}</visual>")
    shutil.rmtree(tmp_path / "fuel" / folder / "meshes")
    includes = (
        f"<include><uri>{FUEL}/{name}</uri></include>"
        for name in ("Depot", "depot", "Store Walls", "Store Walls/1")
    )
    with pytest.raises(InputError, match="nothing is downloaded") as refusal:
        read_world(world(tmp_path, "".join(includes)), visuals=True)
    lacks = "the cached copy lacks meshes/walls.dae: delete it first"
    assert [line.strip() for line in str(refusal.value).splitlines()[1:]] == [
        f"gz fuel download -u {FUEL}/Depot",
        f"gz fuel download -u '{FUEL}/Store Walls/1'",
        f"gz fuel download -u '{FUEL.lower()}/store walls/2'   # {lacks}",
        f"gz fuel download -u {FUEL}/Paint/1",
    ]


def test_an_include_that_gazebo_reads_itself_has_no_url_left(tmp_path, caplog):
    visual = (
        f"<visual name='v'><geometry><mesh><uri>{FUEL}/Absent/1/files/a.dae</uri></mesh></geometry></visual>"
    )
    in_cache(tmp_path, "fuel.gazebosim.org/openrobotics/models/store walls/2", more=visual)
    include = f"<include><uri>{FUEL}/Store Walls</uri><placement_frame>l</placement_frame><pose/></include>"
    path = world(tmp_path, include)
    root = read_world(path)
    assert "http" not in Path(root.findtext("world/include/uri")).read_text() + to_text(root)
    assert farthest_drive(path) == pytest.approx(1.7, abs=0.05)
    assert "the ray-cast lidar and the collision count miss" in caplog.text
