"""The public names of the built package, from its signatures and docstrings."""

import ast
import functools
import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from types import ModuleType, WrapperDescriptorType
from typing import Any, NewType, Protocol

from names import Name, Unit, explain, mentions, section

# The special methods that have arguments or a meaning of their own.
SPECIAL = ("__call__", "__enter__", "__array_namespace__", "__dlpack__")


def _modules(name: str) -> Iterator[ModuleType]:
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if name != f"tercet.{error.name}":  # not the adapter of a framework
            raise
        print(f"{name} is left out, since {error.name} is not installed", file=sys.stderr)
        return
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not found.name.startswith("_"):
            yield from _modules(f"{name}.{found.name}")


def _docstring(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    # Named tuples and dataclasses get their signature as a docstring.
    made_up = isinstance(value, type) and re.fullmatch(rf"{value.__name__}\(.*\)", text)
    return "" if made_up else text


def _tidy(text: str) -> str:
    """Without the private and the obvious parts of qualified names."""
    text = re.sub(r"\bNoneType\b", "None", text)
    text = re.sub(r"\btercet((?:\.\w+)*?)\._\w+", r"tercet\1", text)
    return re.sub(r"\b(collections\.abc|typing|builtins)\.(?<!tercet\.typing\.)|~", "", text)


def _annotation(annotation: Any) -> str:
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return _tidy(re.sub(r"ForwardRef\('(.*?)'\)", r"\1", text))


class _Verbatim(str):
    __repr__ = str.__str__


def _default(value: Any) -> _Verbatim:
    try:
        ast.parse(repr(value), mode="eval")
    except SyntaxError:
        return _Verbatim("...")
    return _Verbatim(repr(value))


def _signature(function: Any, bound: bool = False, returns: bool = True) -> str:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return ""

    def annotated(annotation: Any) -> Any:
        return annotation if annotation is signature.empty else _Verbatim(_annotation(annotation))

    parameters = [
        p.replace(
            annotation=annotated(p.annotation),
            default=p.empty if p.default is p.empty else _default(p.default),
        )
        for p in list(signature.parameters.values())[bound:]
    ]
    result = annotated(signature.return_annotation) if returns else signature.empty
    return str(signature.replace(parameters=parameters, return_annotation=result))


def _member(owner: type, scope: str, name: str, value: Any) -> Name:
    if isinstance(value, property | functools.cached_property):
        getter = value.fget if isinstance(value, property) else value.func
        result = _signature(getter).partition(") -> ")[2]
        flags = [f"type: {result}"] if result else []
        return Name("py:property", scope, name, name, _docstring(value), flags=flags)
    if callable(value) or isinstance(value, classmethod):
        static = isinstance(value, staticmethod | classmethod)
        function = getattr(owner, name)
        flags = [type(value).__name__] if static else []
        signature = name + _signature(function, bound=not static)
        text = (inspect.getdoc(function) or "") if name not in SPECIAL else _docstring(function)
        return Name("py:method", scope, name, signature, text, name in SPECIAL, flags=flags)
    if inspect.isgetsetdescriptor(value):
        return Name("py:attribute", scope, name, name, _docstring(value))
    return Name("py:attribute", scope, name, name, obvious=True)


def _describe_attributes(owner: Name) -> None:
    """Moves each item of the docstring's section "Attributes:" to the member that it names."""
    members = {member.name: member for member in owner.members}
    paragraphs = []
    for paragraph in owner.text.split("\n\n"):
        heading, items = section(paragraph) or ("", [])
        if heading != "Attributes":
            paragraphs.append(paragraph)
            continue
        for keys, _, text in (item.partition(": ") for item in items):
            for key in keys.split(", "):
                if key not in members:
                    owner.members.append(Name("py:attribute", owner.path, key, key, text))
                elif not members[key].text:
                    members[key].text = text
    owner.text = "\n\n".join(paragraphs)


def _class(value: type, module: str, name: str, public: dict[int, str]) -> Name:
    is_error = issubclass(value, BaseException)
    # The members of a base that has no page of its own count as this class's.
    hidden = (b for b in value.__mro__[1:] if b.__module__.startswith("tercet"))
    owners = [value, *(base for base in hidden if id(base) not in public)]
    attributes = {key: item for owner in owners[::-1] for key, item in vars(owner).items()}
    constructor = attributes.get("__init__")
    if isinstance(constructor, WrapperDescriptorType):  # a compiled class that has none
        constructor = None
    signature = _signature(constructor, bound=True, returns=False) if constructor else ""
    kind = "py:exception" if is_error else "py:class"
    found = Name(kind, module, name, name + signature, _docstring(value))
    if constructor and constructor.__doc__:
        found.text += f"\n\n{_docstring(constructor)}"
    fields = {k: v for owner in owners[::-1] for k, v in inspect.get_annotations(owner).items()}
    for key, annotation in fields.items():
        if not key.startswith("_") and not isinstance(attributes.get(key), property):
            flags = [f"type: {_annotation(annotation)}"]
            field = Name("py:attribute", found.path, key, key, flags=flags)
            field.obvious = issubclass(value, tuple)
            found.members.append(field)
            attributes.pop(key, None)
    for key, item in sorted(attributes.items()):
        if not key.startswith("_") or (key in SPECIAL and item.__doc__):
            found.members.append(_member(value, found.path, key, item))
    _describe_attributes(found)
    for member in found.members:
        member.obvious |= Protocol in value.__bases__
    bases = [
        public.get(id(base), f"{base.__module__}.{base.__name__}".removeprefix("builtins."))
        for base in value.__bases__
        if id(base) in public or is_error
    ]
    if bases and found.text:
        found.text += f"\n\nDerives from {', '.join(f'`{base}`' for base in bases)}."
    return found


def _exports(module: ModuleType) -> dict[str, Any]:
    own = (k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__)
    names = getattr(module, "__all__", None) or [name for name in own if name[0] != "_"]
    values = {name: getattr(module, name) for name in sorted(names, key=str.lower)}
    return {name: value for name, value in values.items() if not inspect.ismodule(value)}


def _name(module: ModuleType, name: str, value: Any, public: dict[int, str]) -> Name:
    scope = module.__name__
    if (home := public.get(id(value), f"{scope}.{name}")) != f"{scope}.{name}":
        kind = "py:class" if isinstance(value, type) else "py:function"
        return Name(kind, scope, name, name, f"Another name for `{home}`.")
    if isinstance(value, type):
        return _class(value, scope, name, public)
    if isinstance(value, NewType):
        return Name("py:class", scope, name, name)
    if callable(value):
        return Name("py:function", scope, name, name + _signature(value), _docstring(value))
    is_ours = type(value).__module__.startswith("tercet")
    flag = f"type: {_annotation(type(value))}" if is_ours else f"value: {value!r}"
    return Name("py:data", scope, name, name, obvious=True, flags=[flag])


def read_package() -> list[Unit]:
    modules = list(_modules("tercet"))
    # What has several names is described under the one that it knows itself by.
    public: dict[int, str] = {}
    for module in modules:
        for name, value in _exports(module).items():
            known_as = getattr(value, "__module__", None), getattr(value, "__name__", None)
            if callable(value) and (id(value) not in public or known_as == (module.__name__, name)):
                public[id(value)] = f"{module.__name__}.{name}"
    units = []
    for module in modules:
        names = [_name(module, name, value, public) for name, value in _exports(module).items()]
        for found in names:
            found.obvious |= mentions(_docstring(module), found.name)
            for part in (found, *found.members):
                part.where = module.__name__
        units.append(Unit(module.__name__, _docstring(module), names))
    explain(units)
    return units
