"""The part of `xesim layout` that says which lane holds an element, and whether a load fits an operand."""

from __future__ import annotations

import argparse

import xesim as xe
from xesim.cli import options
from xesim.cli.options import Status
from xesim.lanes.lookup import operands_named

_OPTIONS = ("operand", "order", "lanes", "shape", "element", "holder", "fit", "mem_layout")


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("by lane")
    group.add_argument("--operand", type=str.lower, choices=list("abcd"), help="of a DPAS; by default a, b and c")
    group.add_argument("--order", choices=[each.value for each in xe.LaneOrder], help="by default, that of the name")
    group.add_argument("--lanes", type=options.integer, metavar="N", help="in a sub-group; draws a tile by lane")
    group.add_argument("--shape", type=options.two_sizes, metavar="ROWSxCOLUMNS", help="of Triton's tensor")
    question = group.add_mutually_exclusive_group()
    question.add_argument("--element", type=options.two_sizes, metavar="ROW,COLUMN", help="say who holds this")
    question.add_argument("--holder", type=options.two_sizes, metavar="LANE,VALUE", help="say what this holds")
    question.add_argument("--fit", metavar="DPAS", help="say whether the load fits --operand of this DPAS")
    group.add_argument("--mem-layout", choices=[each.value for each in xe.MemLayout], help="of the matrix, for --fit")


def is_asked_for(arguments: argparse.Namespace) -> bool:
    return any(getattr(arguments, each) is not None for each in _OPTIONS)


def run(arguments: argparse.Namespace, subject: str | xe.TileDesc, dtype: xe.DType | None) -> int:
    if isinstance(subject, str) and None in operands_named(subject) and not xe.get_arch(arguments.arch).has_block_2d:
        raise ValueError(f"{arguments.arch} has no 2D block messages")
    if arguments.fit is not None:
        fit = _fit(arguments, subject, dtype)
        _show([fit.draw()], arguments)
        return Status.ok if fit else Status.wrong
    if arguments.mem_layout:
        raise ValueError("--mem-layout is for --fit")
    is_chosen = arguments.operand or not isinstance(subject, str)
    chosen = {"dtype": dtype, "order": arguments.order, "lanes": _lanes(arguments), "shape": arguments.shape}
    operands = [arguments.operand] if is_chosen else operands_named(str(subject))
    if len(operands) > 1 and (arguments.save or arguments.element or arguments.holder or arguments.shape):
        raise ValueError(f"choose one of {', '.join(map(str, operands))} with --operand")
    layouts = [xe.lane_layout(subject, each, **chosen) for each in operands]
    if arguments.element or arguments.holder:
        print(_answer(layouts[0], arguments))
        if arguments.save:
            layouts[0].draw().save(arguments.save)
    else:
        _show([each.draw() for each in layouts], arguments)
    return Status.ok


def _lanes(arguments: argparse.Namespace) -> int | None:
    """None leaves it to the name."""
    columns = xe.get_arch(arguments.arch).dpas_n
    return columns if arguments.lanes is None and columns != xe.get_arch("pvc").dpas_n else arguments.lanes


def _fit(arguments: argparse.Namespace, subject: str | xe.TileDesc, dtype: xe.DType | None) -> xe.LaneFit:
    """The operand is taken in the load's order, and so is the load in the operand's lanes."""
    operands = operands_named(arguments.fit)
    if None in operands or (isinstance(subject, str) and None not in operands_named(subject)):
        raise ValueError("name the load or the tile first, and the DPAS after --fit")
    if len(operands) > 1 and not arguments.operand:
        raise ValueError(f"choose one of {', '.join(map(str, operands))} with --operand")
    order = arguments.order or xe.lane_layout(subject, dtype=dtype).order
    operand = xe.lane_layout(
        arguments.fit, arguments.operand, order=order, lanes=_lanes(arguments), shape=arguments.shape
    )
    if dtype is None and not isinstance(subject, str):
        dtype = operand.dtype if operand.bits >= 8 else None
    return xe.lane_fit(
        xe.lane_layout(subject, dtype=dtype, order=order, lanes=operand.lanes), operand, arguments.mem_layout
    )


def _answer(layout: xe.LaneLayout, arguments: argparse.Namespace) -> str:
    lane, value = arguments.holder or layout.holder_of(*arguments.element)
    place = layout.element_at(lane, value)
    held = "padding" if place is None else f"{layout.axes[0]} {place[0]}, {layout.axes[1]} {place[1]}"
    whose = f" (lane {lane % layout.lanes} of sub-group {lane // layout.lanes})" * (layout.sub_groups > 1)
    order = "the builtins' distribution" if layout.order is xe.LaneOrder.builtin else "the raw register order"
    return f"In {order}, value {value} of lane {lane}{whose} is {held}."


def _show(pictures: list[xe.Picture], arguments: argparse.Namespace) -> None:
    print(*pictures, sep="\n\n\n")
    if arguments.save:
        pictures[0].save(arguments.save)
