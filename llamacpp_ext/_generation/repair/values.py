"""Turns a JSON value that the constraint refuses into the nearest one that it allows. This part knows only text.

A mask alone keeps the text valid and loses its meaning: a model that wants `7` in a string gets whatever token is
left, such as `","`. So the value that the model wanted is read whole, and its translations are tried in turn. A value
that means nothing, or a quote that the source lacks, becomes null or is left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._constraint import Constraint
from ..._places import innermost
from ..._quotes import is_quote
from .near_quotes import longest_quoted_part, near_quotes
from .sites import Site, site_of
from .translations import means_nothing, translations, written
from .wishes import Unfinished, Wish, read_wish

NEXT_KEY = re.compile(r'\s*,\s*("(?:[^"\\]|\\.)*")\s*:')
UNFINISHED_KEY = re.compile(r'\s*(?:,\s*(?:"(?:[^"\\]|\\.)*\\?"?\s*)?)?')
_LONGEST_KEY = 100


class Rewrite(NamedTuple):
    text: str
    """The whole text, up to the end of what was repaired."""
    rest: str
    """What the model wrote after that."""
    pointer: str | None = None
    """The value that was written, if any was."""
    is_left_out: bool = False


class Repairer:
    def __init__(self, constraint: Constraint[Any]) -> None:
        self.constraint = constraint
        self._left_out: set[tuple[int, str]] = set()
        """Keys by where they stood. The model must not come back to one there, or it would never get further."""
        self.fixed_text = ""
        """A beginning of the text that no repair may change, because a stream has shown it."""

    def can_follow(self, text: str) -> bool:
        """Whether `text` can be completed, whatever the budget."""
        return text.startswith(self.fixed_text) and self.constraint._scanner.is_viable(text)

    def opened(self, site: Site, wanted: str) -> str | None:
        """The text, if the beginning of a value needs no more than other whitespace, or a list around an object."""
        if not wanted or site.is_member:
            return None
        texts = [site.before + wanted] + [f"{site.before}[{wanted}"] * (wanted[0] == "{" and bool(site.closer))
        return next(filter(self.can_follow, texts), None)

    def continued(self, site: Site, rewrite: Rewrite) -> str:
        """With what the model wrote next, if that is allowed. A number is always ended, or it might grow."""
        text, rest = rewrite.text, rewrite.rest
        endings = [rest] if rest and not (text[-1].isdigit() and rest[0] in "0123456789.eE") else []
        if text[-1].isdigit() and site.closer:
            endings += [" ", ",", site.closer] if rest.isspace() else [",", site.closer]
        return next((text + ending for ending in endings if self.can_follow(text + ending)), text)

    def rewrite(self, site: Site, wanted: str, *, is_final: bool) -> Rewrite | None:
        """`wanted` is what the model wrote from the site on. Raises Unfinished if more of that is needed."""
        wish = read_wish(wanted, is_final=is_final)
        is_quoted = self._is_quote(site)
        if wish is None:
            gave_up = is_final and is_quoted and wanted.lstrip().startswith('"')
            return self._left_out_rewrite(site, "", is_final) if gave_up else None
        for text in self._candidates(wish, is_quoted):
            if self._can_stand(site, text):
                if text[-1].isdigit() and site.closer and not wish.rest and not is_final:
                    raise Unfinished  # Only what follows a number keeps it from growing.
                return Rewrite(site.before + text, wish.rest, site.place.pointer)
        if is_quoted or means_nothing(wish.value):
            if rewrite := self._left_out_rewrite(site, wish.rest, is_final):
                return rewrite
            for text in self._last_resorts(wish):
                if self._can_stand(site, text):
                    return Rewrite(site.before + text, wish.rest, site.place.pointer, is_left_out=True)
        return None

    def rewrite_whole(self, text: str) -> tuple[str, list[str]] | None:
        """A finished text after repairs, and the pointer that each of its scalars had. None if some repair fails."""
        done, places = -1, self.constraint._places(text)
        origins = [place.pointer for place in places if place.is_scalar]
        while (mismatch := self.constraint._scanner.mismatch(text)) is not None:
            place = innermost(places, mismatch.offset)
            if place is None or not place.is_scalar or place.kind == "text" or place.start == done:
                return None
            rewrite = self.rewrite(site_of(text, places, place), text[place.start :], is_final=True)
            if rewrite is None:
                return None
            text, done = rewrite.text + rewrite.rest, -1 if rewrite.is_left_out else place.start
            index = [each for each in places if each.is_scalar].index(place)
            places = self.constraint._places(text)
            del origins[index : index + len(origins) - sum(each.is_scalar for each in places)]
        return text, origins

    def _is_quote(self, site: Site) -> bool:
        """Also where a list of quotes is due."""
        inside = site.place._replace(start=site.place.start + 1)
        constraint, before = self.constraint, site.before
        return bool(constraint._program.quoted) and (
            is_quote(constraint, before, site.place) or is_quote(constraint, before + "[", inside)
        )

    def _candidates(self, wish: Wish, is_quoted: bool) -> Iterator[str]:
        if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", wish.written):
            yield wish.written
        if not is_quoted:
            yield from translations(wish.value)
            return
        # Other spellings are not tried blindly here: "US" in lower case stands in "music".
        value = wish.value[0] if isinstance(wish.value, list) and len(wish.value) == 1 else wish.value
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            exact = [value] if wish.written[0] == '"' else []
            for source in filter(None, self.constraint._program.quoted):
                for passage in [*exact, *near_quotes(source, str(value))]:
                    yield from (written(passage), written([passage]))
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield written(value)

    def _last_resorts(self, wish: Wish) -> Iterator[str]:
        yield from ("[]", '""', "{}")
        for source in filter(None, self.constraint._program.quoted):
            if part := longest_quoted_part(source, str(wish.value)):
                yield written(part)

    def _can_stand(self, site: Site, value: str) -> bool:
        """A number can be followed as a beginning and still be refused as a whole."""
        text = site.before + value
        if not self.can_follow(text):
            return False
        if not value[-1].isdigit():
            return True
        if site.closer:
            return self.can_follow(text + ",") or self.can_follow(text + site.closer)
        following = self.constraint._scanner.next_bytes(text.encode()) or frozenset()
        return self.constraint.matches(text) or not following <= set(b"0123456789.eE")

    def _left_out_rewrite(self, site: Site, rest: str, is_final: bool) -> Rewrite | None:
        """null, or else the text without this member, and with what the model wrote after it in its place."""
        if self.can_follow(site.before + "null"):
            return Rewrite(site.before + "null", rest, site.place.pointer, is_left_out=True)
        opening = site.before[: site.place.member_start]
        if not site.closer or not self.can_follow(opening):
            return None
        closed = opening.rstrip().removesuffix(",") + site.closer
        following = None
        if site.closer == "]":
            if not is_final and not rest.strip(", \t\r\n"):
                raise Unfinished
            if rest.lstrip().startswith(","):
                return self.rewrite(site, rest.lstrip()[1:], is_final=is_final) or self._closing(closed, "")
        else:
            key = site.before[site.place.member_start :].rstrip().removesuffix(":").rstrip()
            self._left_out.add((len(opening), key))
            other_key = self._other_key(opening, b'"')
            if other_key is None and not self.can_follow(closed):
                return None
            if not is_final and UNFINISHED_KEY.fullmatch(rest):
                raise Unfinished
            following = NEXT_KEY.match(rest)
            is_new = following and (len(opening), following[1]) not in self._left_out
            if following and is_new and self.can_follow(text := f"{opening}{following[1]}:"):
                return Rewrite(text, rest[following.end() :], is_left_out=True)
            if not self.can_follow(closed):
                return Rewrite(f"{opening}{other_key}:", "", is_left_out=True)
        return self._closing(closed, "" if following else rest.lstrip()[1:])

    def _closing(self, closed: str, rest: str) -> Rewrite | None:
        return Rewrite(closed, rest, is_left_out=True) if self.can_follow(closed) else None

    def _other_key(self, opening: str, begun: bytes) -> str | None:
        """A key that can follow `opening`, begins with `begun` and has not been left out there."""
        if len(begun) > 1 and begun.endswith(b'"') and not begun.endswith(b'\\"'):
            return None if (len(opening), begun.decode()) in self._left_out else begun.decode()
        if len(begun) > _LONGEST_KEY:
            return None
        following = sorted(self.constraint._scanner.next_bytes(opening.encode() + begun) or (), key=ord('"').__ne__)
        return next(filter(None, (self._other_key(opening, begun + bytes([byte])) for byte in following)), None)
