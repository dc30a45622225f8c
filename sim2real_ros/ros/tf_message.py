"""The class of tf2_msgs/TFMessage. ROS has it, and the ROS wheels on PyPI do not.

We take messages as bytes, so DDS needs only the type's name and fields. Without tf2_msgs, they are put on a
copy of the type support of nav_msgs/Path, which is unbounded too. That class can subscribe raw, no more.
"""

import ctypes
import importlib.util
from ctypes import POINTER, Structure, c_bool, c_char_p, c_size_t, c_uint8, c_uint32, c_void_p
from functools import cache
from typing import Any

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Path
from rclpy.type_support import check_for_type_support
from rclpy.utilities import get_rmw_implementation_identifier

from sim2real_ros.files.errors import InputError

_PACKAGE, _NAME, _FIELD = "tf2_msgs", "TFMessage", "transforms"
_FAST_DDS, _INTROSPECTION = b"rosidl_typesupport_fastrtps_c", b"rosidl_typesupport_introspection_c"
# RIHS01 of tf2_msgs/msg/TFMessage. Peers warn of any other.
TYPE_HASH = bytes.fromhex("e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087")
_Lookup = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p)
_HashOf = ctypes.CFUNCTYPE(c_void_p, c_void_p)


class _TypeSupport(Structure):
    """rosidl_message_type_support_t"""

    _fields_ = (
        ("identifier", c_char_p),
        ("data", c_void_p),
        ("lookup", _Lookup),
        ("hash_of", _HashOf),
        ("descriptions", c_void_p * 2),
    )


class _Callbacks(Structure):
    """message_type_support_callbacks_t. Kilted adds the fifth pointer."""

    _fields_ = (("namespace", c_char_p), ("name", c_char_p), ("functions", c_void_p * 5))


class _Member(Structure):
    """rosidl_typesupport_introspection_c__MessageMember"""

    _fields_ = (
        ("name", c_char_p),
        ("type_id", c_uint8),
        ("string_bound", c_size_t),
        ("type", c_void_p),
        ("rest", c_void_p * 10),
    )


class _Members(Structure):
    """rosidl_typesupport_introspection_c__MessageMembers"""

    _fields_ = (
        ("namespace", c_char_p),
        ("name", c_char_p),
        ("count", c_uint32),
        ("size", c_size_t),
        ("has_key", c_bool),
        ("members", c_void_p),
        ("functions", c_void_p * 2),
    )


def _copy(kind: Any, address: int) -> Any:
    return kind.from_buffer_copy(ctypes.cast(address, POINTER(kind)).contents)


def _support(kind: Any, library: bytes | None = None) -> int:
    """The address of a class's type support, or of the one that it has for a library."""
    check_for_type_support(kind)
    opened = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    address = opened(type(kind)._TYPE_SUPPORT, None)
    return int(_copy(_TypeSupport, address).lookup(address, library) if library else address)


def _renamed_path() -> Any:
    wrap = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    ours, fast, described = (
        _copy(_TypeSupport, _support(Path, e)) for e in (None, _FAST_DDS, _INTROSPECTION)
    )
    callbacks, layout = _copy(_Callbacks, fast.data), _copy(_Members, described.data)
    callbacks.namespace, callbacks.name = f"{_PACKAGE}::msg".encode(), _NAME.encode()
    # From Kilted on, Fast DDS matches the fields too. The one field is made from a path's `poses`.
    field = _copy(_Member, layout.members + ctypes.sizeof(_Member))
    field.name, field.type = _FIELD.encode(), _support(TransformStamped, _INTROSPECTION)
    layout.namespace, layout.name = f"{_PACKAGE}__msg".encode(), _NAME.encode()
    layout.count, layout.members = 1, ctypes.addressof(field)
    fast.data, described.data = ctypes.addressof(callbacks), ctypes.addressof(layout)
    digest = ctypes.create_string_buffer(b"\1" + TYPE_HASH)
    ours.hash_of = fast.hash_of = described.hash_of = _HashOf(lambda _: ctypes.addressof(digest))
    libraries = {_FAST_DDS: ctypes.addressof(fast), _INTROSPECTION: ctypes.addressof(described)}
    ours.lookup = _Lookup(lambda _, name: libraries.get(name))
    # The metaclass keeps alive what DDS points to.
    support = {
        "_TYPE_SUPPORT": wrap(ctypes.addressof(ours), None, None),
        "kept": (ours, fast, described, callbacks, layout, field, digest),
    }
    fields = staticmethod(lambda: {_FIELD: "sequence<geometry_msgs/TransformStamped>"})
    members = {"__module__": f"{_PACKAGE}.msg", "get_fields_and_field_types": fields, "is_raw_only": True}
    return type("Metaclass", (type(Path),), support)(_NAME, (), members)


@cache
def tf_message() -> Any:
    if importlib.util.find_spec(_PACKAGE):
        return getattr(importlib.import_module(f"{_PACKAGE}.msg"), _NAME)
    if (rmw := get_rmw_implementation_identifier()) not in ("rmw_fastrtps_cpp", "rmw_cyclonedds_cpp"):
        raise InputError(f"Reading TF with {rmw} needs the ROS package tf2_msgs. Install it, and source ROS.")
    return _renamed_path()
