"""The class of tf2_msgs/TFMessage. ROS has it, and the ROS wheels on PyPI do not.

We take messages as bytes, so DDS needs only the type's name. Without tf2_msgs, the name is put on a copy of
the type support of nav_msgs/Path, which is unbounded too. That class can subscribe raw on Fast DDS, no more.
"""

import ctypes
import importlib.util
from ctypes import POINTER, Structure, c_char_p, c_void_p
from functools import cache
from typing import Any

from nav_msgs.msg import Path
from rclpy.type_support import check_for_type_support
from rclpy.utilities import get_rmw_implementation_identifier

from sim2real_ros.files.errors import InputError

_PACKAGE, _NAME = "tf2_msgs", "TFMessage"
_FAST_DDS = b"rosidl_typesupport_fastrtps_c"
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


def _copy(kind: Any, address: int) -> Any:
    return kind.from_buffer_copy(ctypes.cast(address, POINTER(kind)).contents)


def _renamed_path() -> Any:
    check_for_type_support(Path)
    opened = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    wrap = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    address = opened(type(Path)._TYPE_SUPPORT, None)
    paths, ours = _copy(_TypeSupport, address), _copy(_TypeSupport, address)
    fast = _copy(_TypeSupport, paths.lookup(address, _FAST_DDS))
    callbacks = _copy(_Callbacks, fast.data)
    callbacks.namespace, callbacks.name = f"{_PACKAGE}::msg".encode(), _NAME.encode()
    fast.data = ctypes.addressof(callbacks)
    digest = ctypes.create_string_buffer(b"\1" + TYPE_HASH)
    ours.hash_of = fast.hash_of = _HashOf(lambda _: ctypes.addressof(digest))
    ours.lookup = _Lookup(
        lambda _, name: ctypes.addressof(fast) if name == _FAST_DDS else paths.lookup(address, name)
    )
    # The metaclass keeps alive what DDS points to.
    support = {
        "_TYPE_SUPPORT": wrap(ctypes.addressof(ours), None, None),
        "kept": (ours, fast, callbacks, digest),
    }
    fields = staticmethod(lambda: {"transforms": "sequence<geometry_msgs/TransformStamped>"})
    members = {"__module__": f"{_PACKAGE}.msg", "get_fields_and_field_types": fields, "is_raw_only": True}
    return type("Metaclass", (type(Path),), support)(_NAME, (), members)


@cache
def tf_message() -> Any:
    if importlib.util.find_spec(_PACKAGE):
        return getattr(importlib.import_module(f"{_PACKAGE}.msg"), _NAME)
    if "fastrtps" not in (rmw := get_rmw_implementation_identifier()):
        raise InputError(f"Reading TF with {rmw} needs the ROS package tf2_msgs. Install it, and source ROS.")
    return _renamed_path()
