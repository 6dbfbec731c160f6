#!/usr/bin/env python3
"""A mediator for the model in examples/policy.

    sudo kverdict check --model examples/policy --safety-only --mediator 'python3 examples/mediator.py' -- COMMAND

kverdict writes the initial environment and the operations to standard input, and judges the events on standard output.
For another model, change TraceTranslator: it has a method for each operation that becomes an event.
"""

from __future__ import annotations

import json
import stat
import sys
from typing import TextIO


class ModelTrace:
    """Writes the model trace."""

    def __init__(self, output: TextIO) -> None:
        self._output = output
        # The number of the call that is being translated, by which a report names it.
        self.seq: int | None = None

    def add(self, event: str, *, expected: bool, skip_coverage: bool = False, **parameters: object) -> None:
        """Adds an event. A list is a set, {"pair": [a, b]} a maplet, and None a result that a failed call lacks."""
        line = {"event": event, "parameters": parameters, "expected": expected, "skip_coverage": skip_coverage, "seq": self.seq}
        print(json.dumps(line), file=self._output)


class TraceTranslator:
    """Turns operations into events. Each method gets the operation's arguments by name, and `retval`."""

    def __init__(self, model_trace: ModelTrace, initial: dict[str, object]) -> None:
        """A model that has state gets its set-up events here, with skip_coverage=True."""
        self._model_trace = model_trace

    def open_create(self, *, perms: int | None, retval: int, **_: object) -> None:
        bits = None if perms is None else ["S_IWOTH"] if perms & stat.S_IWOTH else []
        self._model_trace.add("open_create", perms=bits, expected=retval >= 0)


def main() -> None:
    model_trace = ModelTrace(sys.stdout)
    translator = None
    for line in sys.stdin:
        record = json.loads(line)
        if "initial" in record:
            translator = TraceTranslator(model_trace, record["initial"])
        # A call that never returned has no result to judge.
        elif record["retval"] is not None and (method := getattr(translator, record["operation"], None)):
            model_trace.seq = record["seq"]
            method(**record["arguments"], retval=record["retval"])


if __name__ == "__main__":
    main()
