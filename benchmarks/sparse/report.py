"""The tables of the conversions' benchmark."""

from collections.abc import Sequence

from benchmarks.sparse.libraries import EDGEWISE
from benchmarks.sparse.measure import Case
from benchmarks.sparse.problems import CONVERSIONS, DENSE
from benchmarks.table import Sections, filled_table, megabytes, milliseconds, table, times


def _verdict(case: Case) -> str:
    conversion, speedup = CONVERSIONS[case.conversion], case.speedup()
    target = 1 if DENSE in (conversion.source, conversion.target) else 1.5
    if speedup is None or case.threads != 2:
        return ""
    return f"{target:g}x {'met' if speedup >= target else 'MISSED'}"


def _times(cases: Sequence[Case], names: Sequence[str]) -> str:
    header = ["Conversion", "Indices", "Threads", "Entries", *names, "Speed-up", "Target"]
    rows = [
        [case.conversion, case.index_type, str(case.threads), f"{case.entries:,}"]
        + [milliseconds(case.median(name)) for name in names]
        + [times(case.speedup()), _verdict(case)]
        for case in cases
    ]
    return filled_table(header, rows, text_columns=2)


def _memory(cases: Sequence[Case], tenths: Sequence[Case], names: Sequence[str]) -> str:
    def setting(case: Case) -> tuple[str, str, int]:
        return case.conversion, case.index_type, case.threads

    def peak(case: Case, name: str) -> str:
        return megabytes(case.peak_bytes[name]) if name in case.peak_bytes else ""

    wholes, rows = {setting(case): case for case in cases}, []
    for tenth in tenths:
        whole = wholes[setting(tenth)]
        small, large = tenth.peak_bytes.get(EDGEWISE), whole.peak_bytes.get(EDGEWISE)
        growth = times(large / small if small and large else None)
        peaks = [peak(whole, name) for name in names]
        rows.append([whole.conversion, whole.index_type, *peaks, peak(tenth, EDGEWISE), growth])
    return table(["Conversion", "Indices", *names, f"{EDGEWISE}, a tenth", "Growth"], rows, 2)


def sections(cases: Sequence[Case], tenths: Sequence[Case], names: Sequence[str]) -> Sections:
    yield "Milliseconds, and the speed-up over the faster peer", _times(cases, names)
    if tenths:
        yield "Peak extra memory in MB, with the result", _memory(cases, tenths, names)
    if failures := [
        f"- {name} in {case.conversion}, {case.index_type}, {case.entries:,} entries: {message}"
        for case in (*cases, *tenths)
        for name, message in case.failures.items()
    ]:
        yield "Failures", "\n".join(dict.fromkeys(failures))
