"""Checks request bodies against the request types of the official anthropic and openai SDKs.

Usage: check_requests.py FILE. FILE is a JSON list of {name, path, body, departures}, where
`departures` names the keys that may be unknown or missing. It prints a JSON list of complaints.
With --probe in place of FILE, the exit status says whether the SDKs are installed.

The SDKs do not validate requests themselves, so their TypedDicts are walked here.
"""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

REQUEST_TYPES = {
    "messages": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
    "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
    "completions": (
        "openai.types.chat.completion_create_params",
        "CompletionCreateParamsStreaming",
    ),
}
JSON_TYPES: dict[object, tuple[type, ...]] = {
    str: (str,),
    bool: (bool,),
    int: (int,),
    float: (int, float),
    NoneType: (NoneType,),
}


@dataclass(frozen=True)
class Fault:
    place: str
    problem: str
    # Whether the value is of another kind altogether, rather than a flawed one of this kind.
    is_mismatch: bool = False


@cache
def fields(typed_dict: type) -> dict[str, Any]:
    hints = import_module("typing_extensions").get_type_hints(typed_dict, include_extras=True)
    return dict(hints)


def is_required(hint: Any) -> bool:
    if get_origin(hint) is Annotated:
        return is_required(get_args(hint)[0])
    return get_origin(hint) is Required


class Checker:
    def __init__(self, departures: Iterable[str]) -> None:
        self.departures = set(departures)

    def check(self, value: object, hint: Any, place: str) -> list[Fault]:
        origin, arguments = get_origin(hint), get_args(hint)
        mismatch = [Fault(place, f"{value!r:.60} is not allowed here", is_mismatch=True)]
        if hint in (object, Any):
            return []
        if origin in (Required, NotRequired, Annotated):
            return self.check(value, arguments[0], place)
        if origin in (Union, UnionType):
            return self.check_union(value, arguments, place)
        if origin is Literal:
            fits = any(value == choice and type(value) is type(choice) for choice in arguments)
            return [] if fits else mismatch
        if hint in JSON_TYPES:
            return [] if type(value) in JSON_TYPES[hint] else mismatch
        if hasattr(hint, "__required_keys__"):
            return self.check_keys(value, hint, place) if isinstance(value, dict) else mismatch
        if origin in (dict, Mapping) and isinstance(value, dict):
            members = {f"{place}.{key}": member for key, member in value.items()}
            return self.check_each(members, arguments[1])
        if len(arguments) == 1 and isinstance(value, list):
            items = {f"{place}[{index}]": item for index, item in enumerate(value)}
            return self.check_each(items, arguments[0])
        # This includes the SDKs' response classes, which a request may hold only as objects.
        return mismatch

    def check_each(self, by_place: Mapping[str, object], hint: Any) -> list[Fault]:
        faults = []
        for place, value in by_place.items():
            faults += self.check(value, hint, place)
        return faults

    def check_union(self, value: object, choices: Iterable[Any], place: str) -> list[Fault]:
        """The faults under the choice that comes nearest."""
        tags = (place, f"{place}.type", f"{place}.role")

        def distance(faults: list[Fault]) -> tuple[bool, int]:
            return any(fault.is_mismatch and fault.place in tags for fault in faults), len(faults)

        return min((self.check(value, choice, place) for choice in choices), key=distance)

    def check_keys(self, value: dict[str, object], typed_dict: type, place: str) -> list[Fault]:
        known = fields(typed_dict)
        faults = []
        for key, member in value.items():
            if key in known:
                faults += self.check(member, known[key], f"{place}.{key}")
            elif key not in self.departures:
                faults.append(Fault(f"{place}.{key}", "unknown key"))
        for key, hint in known.items():
            if is_required(hint) and key not in value and key not in self.departures:
                faults.append(Fault(f"{place}.{key}", "missing"))
        return faults


def main(argument: str) -> int:
    if argument == "--probe":
        return 0 if find_spec("anthropic") and find_spec("openai") else 1
    complaints = []
    for request in json.loads(Path(argument).read_text(encoding="utf-8")):
        module, name = REQUEST_TYPES[request["path"].rsplit("/", 1)[-1]]
        request_type = getattr(import_module(module), name)
        for fault in Checker(request["departures"]).check(request["body"], request_type, "body"):
            complaints.append(f"{request['name']} {request['path']} {fault.place}: {fault.problem}")
    print(json.dumps(complaints))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
