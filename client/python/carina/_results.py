"""What the verbs return, and how a notebook shows it."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from carina._errors import UsageError

# A message of proto/carina/v1, by the names of its fields.
Message = dict[str, Any]

_FIGURES = {"cycles": "Cycles", "total_sram_bytes": "SRAM (bytes)", "artifact_bytes": "Flash (bytes)"}


def _cell(value: object) -> str:
    if isinstance(value, (int, float)):
        return f'<td style="text-align: right">{value:,{".4g" if isinstance(value, float) else "d"}}</td>'
    return f'<td style="text-align: left">{html.escape(str(value))}</td>'


def _table(headings: Mapping[str, str], rows: Sequence[Mapping[str, object]]) -> str:
    """The fields that `headings` names, or nothing if there are no rows."""
    head = "".join(f"<th>{heading}</th>" for heading in headings.values())
    body = "".join(f"<tr>{''.join(_cell(row.get(field, '')) for field in headings)}</tr>" for row in rows)
    # The classes keep a notebook from reading dollar signs in names as formulas.
    return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{head}</tr>{body}</table>' if rows else ""


def _figures(message: Message) -> Message:
    time = message.get("time") or {"total_seconds": 0, "untimed_operators": 0}  # A model that passed through has none.
    milliseconds = 1000.0 * time["total_seconds"]
    latency = f"at least {milliseconds:.4g}" if time["untimed_operators"] else milliseconds
    return {"latency": latency, **{field: message.get(field, "") for field in _FIGURES}}


@dataclass(frozen=True, repr=False)
class Compilation:
    """A compiled model: the file's bytes, the message `Report`, and the extension that such a file has."""

    artifact: bytes
    report: Message
    suffix: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the artifact. Its format was chosen by `compile`, so the extension of another is refused."""
        suffix = Path(path).suffix.lower()
        if suffix in (".tflite", ".npz", ".c", ".h") and suffix != self.suffix:
            option = "header" if suffix == ".h" else "output"
            raise UsageError(f"this artifact is a {self.suffix} file; compile with {option}={os.fspath(path)!r}")
        Path(path).write_bytes(self.artifact)

    def __bytes__(self) -> bytes:
        return self.artifact

    def __repr__(self) -> str:
        figures = ", ".join(f"{field}={self.report.get(field)}" for field in _FIGURES)
        return f"<Compilation for {self.report['target']['accelerator']}: {figures}>"

    def _repr_html_(self) -> str:
        report = self.report
        summary = _table(
            {"accelerator": "NPU", "memory_mode": "Memory mode", "latency": "Latency (ms)", **_FIGURES},
            [report["target"] | _figures(report)],
        )
        on_cpu = _table(
            {"type": "On the CPU", "name": "Name", "reason": "Reason", "remedy": "Remedy"}, report["cpu_operators"]
        )
        layers = _table(
            {
                "source_type": "Operator",
                "operation": "Run as",
                "output_shape": "Output",
                "cycles": "Cycles",
                "bound": "Bound by",
                "live_sram_bytes": "SRAM (bytes)",
                "name": "Name",
            },
            report["layers"],
        )
        note = html.escape(report["note"])
        return f"{summary}<p>{note}</p>{on_cpu}<details><summary>Layers</summary>{layers}</details>"


class Inspection(Message):
    """The message `Inspection`."""

    def _repr_html_(self) -> str:
        edges = [tensor | {"side": side} for side in ("input", "output") for tensor in self[side + "s"]]
        columns = {"name": "Name", "type": "Type", "shape": "Shape", "scale": "Scale", "zero_point": "Zero point"}
        rows = [
            {"field": field, "value": value} for field, value in self.items() if value and isinstance(value, (str, int))
        ]
        rows += [{"field": name, "value": count} for name, count in sorted(self["operators"].items())]
        return _table({"side": "", **columns}, edges) + _table({"field": "Field", "value": "Value"}, rows)


class Sweep(Message):
    """The message `Sweep`."""

    @property
    def smallest(self) -> Message | None:
        """The `Verdict` of the smallest NPU that passed."""
        return self["results"][self["smallest"]] if self["smallest"] >= 0 else None

    def _repr_html_(self) -> str:
        rows = []
        for verdict in self["results"]:
            job = verdict["job"]
            result = job["message"] or "; ".join(verdict["misses"]) or "ok"
            figures = _figures(job) | {"cpu": job["cpu_operator_count"]} if job["code"] == 0 else {}
            rows.append({"name": verdict["name"], "result": result, **figures})
        headings = {"name": "Target", "latency": "Latency (ms)", **_FIGURES, "cpu": "CPU ops", "result": "Result"}
        smallest = f"Smallest that fits: {html.escape(self.smallest['name'])}" if self.smallest else "No target fits."
        return f"{_table(headings, rows)}<p>{smallest}</p>"
