"""What every policy needs: its settings as an object, verdicts, and quoting."""

import json
from collections.abc import Callable
from typing import Generic, TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types

Settings = TypeVar("Settings")
T = TypeVar("T")

MAX_QUOTED = 300


class Policy(exports.Supervisor, Generic[Settings]):
    """A component exports the subclass that `policy.py` names `Supervisor`."""

    settings_type: Callable[..., Settings]
    """Called with the settings as keywords. It raises if they make no sense."""

    lookback_seconds: int | None = None
    """How far back `on_fact` needs to see when first bound. None for a policy without state."""

    def on_act(self, settings: Settings, request: types.Request) -> types.Decision | None:
        """Without a decision, the act is put to the person."""
        return None

    def on_fact(self, settings: Settings, fact: types.Fact) -> None:
        """Folds a fact of the person's history into state."""

    def configure(self, settings: str) -> types.Setup:
        _reporting(lambda: self._load(settings.encode()))
        return types.Setup(settings.encode(), self.lookback_seconds)

    def decide(self, prepared: bytes, request: types.Request) -> types.Decision:
        return _reporting(lambda: self.on_act(self._load(prepared), request)) or ask(
            f"The agent asks for {quote(repr(request.act.value))}.",
            why="the policy does not handle this act",
        )

    def observe(self, prepared: bytes, fact: types.Fact) -> None:
        _reporting(lambda: self.on_fact(self._load(prepared), fact))

    def _load(self, prepared: bytes) -> Settings:
        return type(self).settings_type(**json.loads(prepared))


def _reporting(call: Callable[[], T]) -> T:
    """An `Err` reaches the journal, where any other exception would be a bare trap."""
    try:
        return call()
    except Exception as error:
        raise Err(f"{type(error).__name__}: {error}") from error


def grant(scopes: list[str] | None = None, expires_at: int | None = None) -> types.Grant:
    return types.Grant(scopes, expires_at, description=None, tools=[], resources=[], extra=None)


def allow(terms: types.Grant | None = None, why: str | None = None) -> types.Decision:
    return types.Decision(types.Verdict_Allow(terms or grant()), why)


def deny(reason: str, why: str | None = None) -> types.Decision:
    return types.Decision(types.Verdict_Deny(reason), why)


def ask(
    summary: str, choices: list[types.Choice] | None = None, why: str | None = None
) -> types.Decision:
    return types.Decision(types.Verdict_Ask(types.Ask(summary, None, grant(), choices)), why)


def quote(words: str) -> str:
    """The agent's words as one Markdown code span, in which nothing is formatting or a link."""
    line = " ".join(words.split()).replace("`", "'")
    shown = "".join(c if c.isprintable() else f"\\u{{{ord(c):x}}}" for c in line[:MAX_QUOTED])
    return f"`{shown or ' '}{'…' if len(line) > MAX_QUOTED else ''}`"
