"""PySide6 behind a proxy that behaves as PythonQt, Slicer's Qt binding, does."""

import inspect
from enum import Enum
from functools import cache
from types import ModuleType

from PySide6 import QtCore, QtGui, QtWidgets

from .allowed import QT

#: What Slicer would only print: failed connections, and exceptions in slots and observers. Tests fail on any.
swallowed = []


class EnumValue(int):
    """An enum, which PythonQt gives as an integer."""

    def __new__(cls, member):
        value = super().__new__(cls, member.value)
        value.member = member
        return value


def real(value):
    """The PySide6 value behind a proxied one."""
    if isinstance(value, Proxy):
        return value._object
    return value.member if isinstance(value, EnumValue) else value


def proxied(value):
    if isinstance(value, Enum):
        return EnumValue(value)
    if type(value).__module__.startswith("PySide6") or isinstance(value, QtCore.QObject):
        proxy = object.__new__(proxy_class(type(value)))
        vars(proxy)["_object"] = value
        return proxy
    return tuple(map(proxied, value)) if isinstance(value, list) else value


@cache
def _names(kind):
    return {name for base in kind.__mro__ for name in QT.get(base.__name__, "").split()}


def _check(kind, name):
    if name not in _names(kind):
        raise AttributeError(f"{kind.__name__} has no attribute named '{name}' among the allowed names")


def _positional(function):
    def call(*arguments, **keywords):
        if keywords:
            raise ValueError("PythonQt takes no keyword arguments")
        return proxied(function(*map(real, arguments)))

    return call


def _slot(function, sent):
    """A plain function gets as many of the signal's arguments as it names; any other callable gets them all."""
    code = getattr(getattr(function, "__func__", function), "__code__", None)
    if code and not code.co_flags & inspect.CO_VARARGS:
        sent = min(sent, code.co_argcount - inspect.ismethod(function))

    def call(*arguments):
        try:
            function(*map(proxied, arguments[:sent]))
        except Exception as error:
            swallowed.append(error)

    return call


class _Statics(type):
    def __getattr__(cls, name):
        _check(cls._kind, name)
        found = getattr(cls._kind, name)
        return proxied(found) if isinstance(found, Enum) else _positional(found)


class Proxy(metaclass=_Statics):
    _kind = object

    def __init__(self, *arguments, **keywords):
        vars(self)["_object"] = real(_positional(self._kind)(*arguments, **keywords))

    def _property(self, name):
        if isinstance(self._object, QtCore.QObject):
            meta = self._object.metaObject()
            if (index := meta.indexOfProperty(name)) >= 0:
                return meta.property(index)
        return None

    def __getattr__(self, name):
        _check(self._kind, name)
        if self._property(name):
            return proxied(self._object.property(name))
        found = getattr(self._object, name)
        if isinstance(found, QtCore.SignalInstance):
            raise AttributeError(f"Connect {name} by its signature; by attribute, Qt 5 and 6 pick different overloads")
        return proxied(found) if isinstance(found, Enum) else _positional(found)

    def __setattr__(self, name, value):
        _check(self._kind, name)
        found = self._property(name)
        if not (found and found.isWritable()):
            raise AttributeError(f"'{name}' is not a writable property of {self._kind.__name__}")
        if value is None or not self._object.setProperty(name, real(value)):
            raise AttributeError(f"Property '{name}' of type {found.typeName()} does not accept {value!r}")

    def connect(self, signature, function):
        name, _, types = signature.rstrip(")").partition("(")
        if name not in _names(self._kind) or self._object.metaObject().indexOfSignal(signature) < 0:
            swallowed.append(LookupError(f"{self._kind.__name__} has no signal {signature}"))
            return False
        slot = _slot(function, len(types.split(",")) if types else 0)
        return bool(QtCore.QObject.connect(self._object, QtCore.SIGNAL(signature), slot))


@cache
def proxy_class(kind):
    return _Statics(kind.__name__, (Proxy,), {"_kind": kind})


def qt_module():
    module = ModuleType("qt")
    for name in QT:
        for source in (QtCore, QtGui, QtWidgets):
            if hasattr(source, name):
                setattr(module, name, proxy_class(getattr(source, name)))
    return module
