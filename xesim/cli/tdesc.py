"""`xesim tdesc`: whether each GPU accepts a 2D descriptor."""

from __future__ import annotations

import argparse
import re
import textwrap

import attrs

import xesim as xe
from xesim.cli import options
from xesim.cli.options import AddParser, Status
from xesim.hardware.arch import ARCHS

_EPILOG = """Exits with 1 if a GPU named by --arch rejects the descriptor. Without --arch every GPU is shown, and those
that have 2D messages decide."""
_SURFACE = ("width_bytes", "height", "pitch_bytes")
_FIELDS = {
    "base": "the surface's address (default 0)",
    "width_bytes": "the surface's true width, not less one",
    "height": "in rows",
    "pitch_bytes": "between rows",
    "x": "of the block, in elements (default 0)",
    "y": "in rows (default 0)",
    "block_width": "in elements",
    "block_height": "in rows",
    "array_len": "blocks side by side (default 1)",
}


def register(add_parser: AddParser) -> None:
    parser = add_parser("tdesc", help="check a 2D descriptor against each GPU", epilog=_EPILOG)
    parser.add_argument("dwords", nargs="*", help="the 16 dwords, or the first 8: decimal, or hexadecimal with 0x")
    fields = parser.add_argument_group("fields, instead of dwords")
    for name, meaning in _FIELDS.items():
        fields.add_argument(_flag(name), type=options.integer, metavar="N", help=meaning)
    message = parser.add_argument_group("the message")
    message.add_argument("--dtype", type=options.element_type, required=True, help="of its elements")
    message.add_argument("--op", choices=("load", "store", "prefetch"), default="load")
    message.add_argument("--transpose", action="store_true")
    message.add_argument("--vnni", action="store_true")
    parser.add_argument("--hex", action="store_true", help="the dwords are hexadecimal without 0x")
    parser.add_argument("--arch", choices=ARCHS, action="append", help="only this GPU; may be repeated")
    options.add_save(parser)
    options.add_json(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    tdesc, elem_bytes = _tdesc(arguments), arguments.dtype.itemsize
    verdicts = {
        arch: tdesc.check(elem_bytes, arguments.op, transpose=arguments.transpose, vnni=arguments.vnni, arch=arch)
        for arch in arguments.arch or ARCHS
    }
    picture = tdesc.draw(elem_bytes=elem_bytes)
    data = {
        "fields": attrs.asdict(tdesc),
        "dwords": tdesc.dwords(),
        "findings": {arch: [each.as_dict() for each in findings] for arch, findings in verdicts.items()},
    }
    options.report(f"{picture}\n\n{_describe(verdicts)}", data, arguments.json)
    if arguments.save:
        picture.save(arguments.save)
    deciding = arguments.arch or [name for name, arch in ARCHS.items() if arch.has_block_2d]
    return Status.wrong if any(_has_error(verdicts[arch]) for arch in deciding) else Status.ok


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _tdesc(arguments: argparse.Namespace) -> xe.TDesc:
    fields = {name: value for name in _FIELDS if (value := getattr(arguments, name)) is not None}
    if arguments.dwords and fields:
        raise ValueError(f"give either the dwords or the fields, not dwords and {_flag(next(iter(fields)))}")
    if arguments.dwords:
        words = re.findall(r"[^\s,;{}\[\]()]+", " ".join(arguments.dwords))
        return xe.TDesc.from_dwords([_dword(word, is_hex=arguments.hex) for word in words])
    if missing := [_flag(name) for name in (*_SURFACE, "block_width", "block_height") if name not in fields]:
        raise ValueError(f"give the descriptor's dwords, or its fields; missing: {', '.join(missing)}")
    return xe.TDesc(**{"base": 0} | fields)


def _dword(word: str, *, is_hex: bool) -> int:
    is_bare = "0x" not in word.lower()
    if is_bare and not is_hex and re.fullmatch(r"0\d+|\d*[a-f][\da-f]*", word.lower()):
        raise ValueError(f"{word} looks hexadecimal; write 0x before each dword, or give --hex")
    value = options.integer(f"0x{word}" if is_hex and is_bare else word)
    if not xe.int32.limits[0] <= value <= xe.uint32.limits[1]:
        raise ValueError(f"{word} does not fit in a dword")
    return value


def _has_error(findings: list[xe.Finding]) -> bool:
    return any(each.severity == "error" for each in findings)


def _describe(verdicts: dict[str, list[xe.Finding]]) -> str:
    lines: list[str] = []
    shown: dict[str, str] = {}
    for arch, findings in verdicts.items():
        verdict = "not legal" if _has_error(findings) else "legal, with warnings" if findings else "legal"
        lines.append(f"{arch} ({ARCHS[arch].title}): {verdict}")
        for finding in findings:
            first = shown.setdefault(str(finding), arch)
            text = str(finding) if first == arch else f"{finding.severity}[{finding.rule}]: as on {first}"
            lines.append(textwrap.indent(text, "  "))
    return "\n".join(lines)
