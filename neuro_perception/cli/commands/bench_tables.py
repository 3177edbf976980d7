"""The results of `neuro-perception bench`, as lines of text."""

from typing import Any

_STAGES = {
    "project": "projection",
    "prepare": "fill and features",
    "network": "network, every row",
    "blend": "blend",
    "cloud": "cloud, on request",
}


def _gesture_table(result: dict[str, Any]) -> list[str]:
    def row(name: str, step_us: float, remark: str = "") -> str:
        return f"  {name:52}{step_us:8.1f} us  {remark}".rstrip()

    own = result["step_us"]
    return [
        "Gestures: one step of {steps}, one thread, medians of {runs} runs".format(**result),
        row(f"neuro_perception ({result['backend']})", own, f"{result['firing_rate']:.1%} fire"),
        *(row(p["name"], p["step_us"], f"{p['step_us'] / own:.1f}x ours") for p in result["peers"]),
        *_missing(result),
    ]


def _missing(result: dict[str, Any]) -> list[str]:
    names = ", ".join(result["missing_packages"])
    return [f"  Not installed: {names}. The `bench` extra brings them."] if names else []


def _event_table(result: dict[str, Any]) -> list[str]:
    row = "  {name:52}{million_a_second:8.1f} million/s".format
    return [
        "Events: {events:,} of EVT3 at {width}x{height}, medians of {runs} runs".format(**result),
        "Decoding alone",
        *(row(**decoder) for decoder in result["decoders"]),
        *_missing(result),
        "Pipeline",
        row(**result["pipeline"]),
        *(
            _row(each["name"], each["ms"], f"its memory traffic alone: {each['limit_ms']:.2f} ms")
            for each in result["stages"]
        ),
    ]


def _row(label: str, milliseconds: float, remark: str = "") -> str:
    return f"  {label:52}{milliseconds:8.2f} ms  {remark}".rstrip()


def _depth_table(result: dict[str, Any]) -> list[str]:
    own = result["network_ms"]
    lines = [
        "Depth: {points:,} points to {width}x{height}, {threads} thread(s) of {processor}, "
        "medians of {runs} runs".format(**result),
        f"Network alone, {result['multiplies'] / 1e9:.2f} G multiplies",
        _row("neuro_perception, {precision} ({backend})".format(**result), own),
    ]
    for peer in result["peers"]:
        label = "{runtime}, {precision} ({set_up})".format(**peer)
        lines.append(_row(label, peer["network_ms"], f"{peer['network_ms'] / own:.1f}x ours"))
    p99 = f"p99 {result['pipeline_p99_ms']:.2f} ms"
    lines += [*_missing(result), "Pipeline"]
    lines.append(_row("points to depth and confidence", result["pipeline_ms"], p99))
    for stage in (stage for stage in _STAGES if f"{stage}_ms" in result):
        limit = result.get(f"{stage}_limit_ms")
        bound = "multiplies" if stage == "network" else "memory traffic"
        remark = f"its {bound} alone: {limit:.2f} ms" if limit else ""
        lines.append(_row(f"  {_STAGES[stage]}", result[f"{stage}_ms"], remark))
    for other in result["other_set_ups"]:
        remark = f"network {other['network_ms']:.2f} ms"
        lines.append(
            _row("on {backend}, {threads} thread(s)".format(**other), other["pipeline_ms"], remark)
        )
    return lines


def _gpu_table(result: dict[str, Any]) -> list[str]:
    if "cause" in result:
        return [f"GPU: not measured: {result['cause']}"]
    own, p99 = result["network_ms"], f"p99 {result['pipeline_p99_ms']:.2f} ms"
    lines = [
        "GPU: {points:,} points, medians of {runs} runs".format(**result),
        _row("points in host memory to depth in host memory", result["pipeline_ms"], p99),
        _row("network alone", own),
    ]
    if peer := result.get("torch_ms"):
        return [*lines, _row("torch, float16, as a CUDA graph", peer, f"{peer / own:.1f}x ours")]
    return [*lines, "  With a torch built for CUDA, that runs the same network here."]


def _sparse_table(result: dict[str, Any]) -> list[str]:
    return [
        "Sparse kernels ({backend}): time over the dense one's, medians of {runs} runs".format(
            **result
        ),
        f"  {'zero blocks':26}"
        + "".join(f"{share:6.0%}" for share in result["shares"])
        + "  crossover",
        *(
            f"  {row['layer']:26}"
            + "".join(f"{ratio:6.2f}" for ratio in row["over_dense"])
            + f"{row['crossover']:11.0%}"
            for row in result["layers"]
        ),
    ]


def _power_table(result: dict[str, Any]) -> list[str]:
    if not result["sensor"]:
        return [f"Power: not measured: {result['cause']}"]
    return [
        "Power by {sensor}, over the {idle_watts:.2f} W of the idle machine".format(**result),
        "  depth at 10 Hz ({backend}): {depth_watts:.2f} W, {joules_a_sweep:.3f} J a sweep".format(
            **result
        ),
        "  gestures, during a wave at 346x260: {gesture_watts:.2f} W; the aim is 0.5".format(
            **result
        ),
    ]


TABLES = {
    "depth": _depth_table,
    "gpu": _gpu_table,
    "sparse": _sparse_table,
    "events": _event_table,
    "gestures": _gesture_table,
    "power": _power_table,
}
