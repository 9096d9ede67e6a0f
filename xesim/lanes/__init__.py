"""Layouts by lane: which work-item of a sub-group holds each element of a load, a DPAS operand or a tile."""
