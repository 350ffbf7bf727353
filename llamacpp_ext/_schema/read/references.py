"""Finds what a reference points to.

A resource is a document, or a subschema with an `$id`. Most references are JSON pointers within one resource and are
simply walked. Only an anchor or a URI makes the document be searched for identifiers. A URI that names no resource
may name a file beside the schema's own; nothing is ever fetched.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from ..._files import parse_json, read_text
from ..faults import Fault
from .keywords import UNSPECIFIED, Dialect, dialect_of, subschemas

RECURSIVE_ANCHOR = ""
"""The dynamic anchor that `$recursiveAnchor: true` stands for."""


class Document(NamedTuple):
    raw: Any
    file: Path | None = None
    text: str | None = None
    pointer: str = ""
    """Where `raw` lies in `text`, if a wrapper was taken off."""
    start: str = ""
    """A pointer to the schema within `raw`, as in an OpenAPI file. References still count from the top."""


def is_yaml(file: Path | None) -> bool:
    return file is not None and file.suffix.lower() in (".yaml", ".yml")


def read_document(file: Path) -> Document:
    text = read_text(file)
    if is_yaml(file):
        from .yaml_files import parse_yaml  # Imported on first use, to keep `import llamacpp_ext` quick.

        return Document(parse_yaml(text, str(file)), file, text)
    return Document(parse_json(text, str(file)), file, text)


@dataclass(eq=False)
class Resource:
    raw: Any
    path: str
    dialect: Dialect
    identifier: str
    parent: Resource | None
    file: Path | None
    anchors: dict[str, tuple[Any, str]] = field(default_factory=dict)
    dynamic_anchors: set[str] = field(default_factory=set)

    @cached_property
    def uri(self) -> str:
        base = self.parent.uri if self.parent else self.file.absolute().as_uri() if self.file else ""
        return _join(base, self.identifier)


class Target(NamedTuple):
    raw: Any
    path: str
    resource: Resource


class Registry:
    """The resources of one schema. `neighbours` holds the other files that have been read, by their relative path."""

    def __init__(self, document: Document, neighbours: dict[str, Document]) -> None:
        self.neighbours = neighbours
        self._resources: dict[int, Resource] = {}
        self._by_uri: dict[str, Resource] = {}
        self._by_file: dict[Path, Resource] = {}
        self._unsearched: list[Resource] = []
        self.root = self._add(document, "", UNSPECIFIED)
        self.start = Target(document.raw, "#", self.root)
        """The schema that is compiled."""
        if document.start:
            self.start = self.resolve(f"#{document.start}", self.root, "#")

    def resource_of(self, raw: Any, path: str, parent: Resource) -> Resource:
        """The resource that `raw` starts, or else `parent`."""
        if not isinstance(raw, dict):
            return parent
        identifier = _identifier(raw, parent.dialect)
        if not identifier:
            return parent
        if id(raw) not in self._resources:
            dialect = dialect_of(raw, path, parent.dialect)
            self._resources[id(raw)] = Resource(raw, path, dialect, identifier, parent, parent.file)
        return self._resources[id(raw)]

    def resolve(self, reference: str, origin: Resource, path: str) -> Target:
        address, _, fragment = reference.partition("#")
        fragment = unquote(fragment)
        resource: Resource | None = self._locate(address, origin, path) if address else origin
        # Some generators put an `id` on every subschema but write pointers from the root, so try the outer ones too.
        while resource is not None:
            target = self._follow(fragment, resource)
            if target is not None:
                return target
            resource = resource.parent
        raise Fault(path, f"{reference!r} points to nothing in the schema. Correct it, or add what it names.")

    def search(self) -> None:
        """Records the identifiers and anchors of every document so far."""
        while self._unsearched:
            top = self._unsearched.pop()
            self._by_uri.setdefault(top.uri, top)
            if top.file:
                self._by_file.setdefault(top.file.resolve(), top)
            for found in self.schema_objects(Target(top.raw, top.path, top)):
                self._record(*found)

    def schema_objects(self, top: Target, *, follow: bool = False) -> Iterator[Target]:
        """Each schema object below `top` once, in written order. With `follow`, those that pointers lead to as well."""
        stack: list[tuple[Any, str, Resource]] = [top] if isinstance(top.raw, dict) else []
        seen = set()
        while stack:
            raw, path, resource = stack.pop()
            if id(raw) not in seen:
                seen.add(id(raw))
                resource = self.resource_of(raw, path, resource)
                yield Target(raw, path, resource)
                if follow and str(raw.get("$ref")).startswith("#/"):
                    target = self._follow(unquote(raw["$ref"][1:]), resource)
                    stack += [target] if target and isinstance(target.raw, dict) else []
                stack += reversed([(child, place, resource) for child, place in subschemas(raw, path)])

    def _add(self, document: Document, label: str, default: Dialect) -> Resource:
        raw, path = document.raw, f"{label}#"
        dialect = dialect_of(raw, path, default)
        identifier = raw.get(dialect.id_keyword) if isinstance(raw, dict) else None
        address = identifier.partition("#")[0] if isinstance(identifier, str) else ""
        resource = self._resources[id(raw)] = Resource(raw, path, dialect, address, None, document.file)
        self._unsearched.append(resource)
        return resource

    def _record(self, raw: dict[str, Any], path: str, resource: Resource) -> None:
        if raw is resource.raw:
            self._by_uri.setdefault(resource.uri, resource)
            if raw.get("$recursiveAnchor") is True:
                resource.dynamic_anchors.add(RECURSIVE_ANCHOR)
        for keyword in ("$id", "id", "$anchor", "$dynamicAnchor"):
            name = raw.get(keyword)
            if not isinstance(name, str):
                continue
            if keyword == "$dynamicAnchor":
                resource.dynamic_anchors.add(name)
            elif keyword != "$anchor":
                address, _, name = name.partition("#")
                if address and keyword == "id" and resource.dialect is UNSPECIFIED:
                    alias = Resource(raw, path, UNSPECIFIED, address, resource, resource.file)
                    self._by_uri.setdefault(alias.uri, resource if raw is resource.raw else alias)
            resource.anchors.setdefault(name, (raw, path))

    def _follow(self, fragment: str, resource: Resource) -> Target | None:
        if fragment and not fragment.startswith("/"):
            self.search()
            return Target(*resource.anchors[fragment], resource) if fragment in resource.anchors else None
        raw, path = resource.raw, resource.path
        for step in fragment.split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            if isinstance(raw, dict) and key in raw:
                raw = raw[key]
            elif isinstance(raw, list | tuple) and key.isdecimal() and len(key) < 10 and int(key) < len(raw):
                raw = raw[int(key)]
            else:
                return None
            path = f"{path}/{step}"
            resource = self.resource_of(raw, path, resource)
        return Target(raw, path, resource)

    def _locate(self, address: str, origin: Resource, path: str) -> Resource:
        self.search()
        uri = _join(origin.uri, address)
        resource = self._by_uri.get(uri) or self._by_uri.get(address) or self._neighbour(address, uri, origin)
        if resource is None:
            remedy = "Save it beside the schema and refer to it by its file name" if origin.file else "Pass a Path"
            raise Fault(
                path,
                f"{address!r} is not part of this schema, and nothing is fetched from the network. "
                f"{remedy}{'' if origin.file else ' so that neighbouring files can be read'}, or copy it into $defs.",
            )
        return resource

    def _neighbour(self, address: str, uri: str, origin: Resource) -> Resource | None:
        if origin.file is None or self.root.file is None:
            return None
        top = origin
        while top.parent:
            top = top.parent
        folder = top.uri.rpartition("/")[0] + "/"
        name = unquote(uri.removeprefix(folder) if uri.startswith(folder) else address)
        if ":" in name or "\0" in name or name.startswith(("/", "\\")):
            return None
        label = posixpath.normpath(posixpath.join(posixpath.dirname(top.path[:-1]), name))
        file = self.root.file.parent / label
        known = self._by_file.get(file.resolve())
        if known is not None:
            return known
        if label not in self.neighbours:
            if not file.is_file():
                return None
            self.neighbours[label] = read_document(file)
        resource = self._add(self.neighbours[label], label, origin.dialect)
        self.search()
        return resource


def _identifier(raw: dict[str, Any], dialect: Dialect) -> str:
    identifier = raw.get(dialect.id_keyword)
    if not isinstance(identifier, str) or (dialect.ref_hides_siblings and "$ref" in raw):
        return ""
    return identifier.partition("#")[0]


def _join(base: str, address: str) -> str:
    try:
        return address if urlsplit(address).scheme else urljoin(base, address)
    except ValueError:
        return address
