from dataclasses import dataclass

from wit_world.imports import state, types

from steward import Policy, allow, ask, deny, quote

HOUR = 3600


@dataclass
class Settings:
    allowed: list[str]
    per_hour: int

    def __post_init__(self) -> None:
        if not isinstance(self.allowed, list) or not isinstance(self.per_hour, int):
            raise TypeError("`allowed` must be a list of tools, and `per_hour` a whole number")


class Supervisor(Policy[Settings]):
    settings_type = Settings
    lookback_seconds = HOUR

    def on_fact(self, settings: Settings, fact: types.Fact) -> None:
        match fact.kind:
            case types.FactKind_Decided(types.Decided(request, types.Outcome.ALLOWED)):
                act = request.act
                if isinstance(act, types.Act_Permission) and act.value.action in settings.allowed:
                    state.set(f"use/{request.sdi}", b"", fact.at + HOUR)

    # An act that gets no decision here is put to the person.
    def on_act(self, settings: Settings, request: types.Request) -> types.Decision | None:
        if not isinstance(request.act, types.Act_Permission):
            return None
        tool = request.act.value.action
        if tool not in settings.allowed:
            return ask(f"The agent wants to use {quote(tool)}.")
        if len(state.keys("use/")) >= settings.per_hour:
            return deny("Too many uses this hour. Try again later.")
        return allow(why="the tool is listed")
