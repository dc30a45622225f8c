"""A small URDF: a box on two legs of 0.4 m, each with a ball of 0.1 m at its end."""

INERTIAL = (
    '<inertial><mass value="{0}"/><inertia ixx="{1}" iyy="{1}" izz="{1}" ixy="0" ixz="0" iyz="0"/></inertial>'
)
LEG = """
<link name="{side}_thigh">{inertial}</link>
<link name="{side}_foot">{inertial}<collision><geometry><sphere radius="0.1"/></geometry></collision></link>
<joint name="{side}_hip" type="revolute">
  <parent link="base"/><child link="{side}_thigh"/><origin xyz="0 {y} 0"/><axis xyz="0 1 0"/>
  <limit lower="-1.5" upper="1.5" effort="20" velocity="10"/>
</joint>
<joint name="{side}_wheel" type="{kind}">
  <parent link="{side}_thigh"/><child link="{side}_foot"/><origin xyz="0 0 -0.4"/><axis xyz="0 1 0"/>
  <limit lower="-2" upper="2" effort="5" velocity="30"/>
</joint>"""


def two_legs(folder, wheels=True, base="", extra="", name="bot.urdf"):
    kind = "continuous" if wheels else "revolute"
    legs = [
        LEG.format(side=side, y=y, kind=kind, inertial=INERTIAL.format(1, 0.01))
        for side, y in (("r", -0.2), ("l", 0.2))
    ]
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        '<robot name="bot" xmlns:xacro="http://www.ros.org/wiki/xacro">'
        f'<link name="base">{INERTIAL.format(5, 0.1)}{base}</link>{"".join(legs)}{extra}</robot>'
    )
    return path
